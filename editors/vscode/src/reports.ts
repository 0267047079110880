/** Reports, rendered beside the code. VS Code's own Markdown preview does not follow `file:` links. */

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import * as vscode from "vscode";
import { render } from "./markdown";
import { jumpTo } from "./places";
import { withoutMarkup } from "./text";

const TITLE_LENGTH = 40;

/** What media/report.js sends. A button goes by its number, so the page can name no command. */
type Message = { link: string } | { button: number } | { ready: true };

/** Memory files are Markdown too, but the server opens those to be edited. */
export function isReport(uri: vscode.Uri): boolean {
  return uri.scheme === "file" && /\/reports\/[^/]+\.md$/.test(uri.path) && !uri.path.includes("/.backstory/memory/");
}

export class Reports implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private shown = "";
  private readonly offers = new Map<string, vscode.Command[]>();

  constructor(private readonly extension: vscode.Uri) {}

  async show(uri: vscode.Uri): Promise<void> {
    const text = new TextDecoder().decode(await vscode.workspace.fs.readFile(uri));
    const title = withoutMarkup(/^# (.+)/m.exec(text)?.[1] ?? basename(uri.fsPath));
    const panel = (this.panel ??= this.createPanel());
    this.shown = uri.fsPath;
    panel.title = title.length > TITLE_LENGTH ? `${title.slice(0, TITLE_LENGTH - 1)}…` : title;
    panel.webview.html = this.page(panel.webview, text);
    panel.reveal(undefined, true);
  }

  /** The buttons above a report. They come with the command's answer, before or after the report opens. */
  offer(report: vscode.Uri, buttons: vscode.Command[]): void {
    this.offers.set(report.fsPath, buttons);
    this.sendButtons();
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private sendButtons(): void {
    void this.panel?.webview.postMessage((this.offers.get(this.shown) ?? []).map(({ title }) => title));
  }

  private createPanel(): vscode.WebviewPanel {
    // A report can come a minute after it was asked for, when the user is typing again.
    const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const panel = vscode.window.createWebviewPanel("backstory.report", "Backstory", beside, {
      enableScripts: true,
      enableForms: false,
      enableFindWidget: true,
      retainContextWhenHidden: true,
      localResourceRoots: ["media", "dist"].map((folder) => vscode.Uri.joinPath(this.extension, folder)),
    });
    panel.webview.onDidReceiveMessage((message: Message) => this.receive(message));
    panel.onDidDispose(() => (this.panel = undefined));
    return panel;
  }

  private async receive(message: Message): Promise<void> {
    if ("link" in message) {
      const uri = vscode.Uri.parse(message.link);
      const file = uri.with({ fragment: "" });
      await (isReport(file) ? this.show(file) : jumpTo(file, Number(/^L(\d+)/.exec(uri.fragment)?.[1] ?? 1)));
    } else if ("button" in message) {
      const button = this.offers.get(this.shown)?.[message.button];
      if (button) {
        await vscode.commands.executeCommand(button.command, ...((button.arguments ?? []) as unknown[]));
      }
    } else {
      this.sendButtons();
    }
  }

  private page(webview: vscode.Webview, text: string): string {
    const asset = (path: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.extension, path)).toString();
    const nonce = randomUUID();
    const policy = `default-src 'none'; base-uri 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
    const body = render(text);
    const drawing = body.includes('class="language-mermaid"') ? ["dist/mermaid.js", "media/diagrams.js"] : [];
    const scripts = ["media/report.js", ...drawing].map((path) => `<script nonce="${nonce}" src="${asset(path)}"></script>`);
    return `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" nonce="${nonce}" href="${asset("media/report.css")}">
        </head>
        <body><nav></nav><main>${body}</main>${scripts.join("")}</body>
      </html>`;
  }
}
