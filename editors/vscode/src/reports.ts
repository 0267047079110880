/** Reports, rendered beside the code. VS Code's own Markdown preview does not follow `file:` links. */

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import * as vscode from "vscode";
import { render } from "./markdown";
import { jumpTo } from "./places";
import type { Request } from "./protocol";
import { withoutMarkup } from "./text";

const VIEW = "backstory.report";
const TITLE_LENGTH = 40;
const COMMIT = /^backstory:commit\/([0-9a-f]+)\/(.*)$/;

/** What media/report.js sends. A button goes by its number, so the page can name no command. */
type Message = { link: string; scroll: number } | { button: number; bar: number } | { ready: true };

interface Button {
  title: string;
  press: () => Thenable<unknown>;
}

interface Visit {
  uri: vscode.Uri;
  scroll: number;
}

/** Memory files are Markdown too, but the server opens those to be edited. */
export function isReport(uri: vscode.Uri): boolean {
  return uri.scheme === "file" && /\/reports\/[^/]+\.md$/.test(uri.path) && !uri.path.includes("/.backstory/memory/");
}

export class Reports implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private shown: Visit | undefined;
  /** The page whose link led to the commit that is shown. */
  private before: Visit | undefined;
  private readonly offers = new Map<string, { folder: unknown; buttons: vscode.Command[] }>();
  private ofPatch: { report: unknown; buttons: vscode.Command[] } | undefined;
  /** Counts the changes of the buttons, so that a click on an old one does not press its successor. */
  private bar = 0;
  private readonly serializer = vscode.window.registerWebviewPanelSerializer(VIEW, {
    deserializeWebviewPanel: (panel, state: unknown) => this.revive(panel, state),
  });

  constructor(
    private readonly extension: vscode.Uri,
    private readonly showCommit: (request: Request) => Promise<unknown>,
  ) {}

  /** Fields that name the report which was shown last. The server knows a report's folder by its uri. */
  get last(): Request | undefined {
    const uri = this.shown?.uri;
    return uri && { uri: this.offers.get(uri.fsPath)?.folder ?? uri.toString(), report: uri.toString() };
  }

  async show(uri: vscode.Uri, scroll = 0): Promise<void> {
    const text = await read(uri);
    const panel = this.panel ?? this.adopt(createPanel());
    this.draw(panel, { uri, scroll }, text);
    panel.reveal(undefined, true);
  }

  /** The buttons above a report. They come with the command's answer, before or after the report opens. */
  offer(report: vscode.Uri, folder: unknown, buttons: vscode.Command[]): void {
    this.offers.set(report.fsPath, { folder, buttons });
    this.sendButtons();
  }

  /** While a patch is open, its buttons take the place of those of the report that it was opened from. */
  offerForPatch(report: unknown, buttons: vscode.Command[]): void {
    this.ofPatch = report ? { report, buttons } : undefined;
    this.sendButtons();
  }

  /** A folder has one patch on offer. Once that is applied, no report has any to review or to verify. */
  withdrawOffers(patched: string): void {
    const offers = [...this.offers.values()].filter(({ folder }) => patched.startsWith(`${String(folder)}/`));
    const innermost = Math.max(...offers.map(({ folder }) => String(folder).length));
    for (const offered of offers.filter(({ folder }) => String(folder).length === innermost)) {
      offered.buttons = [];
    }
    this.sendButtons();
  }

  dispose(): void {
    this.serializer.dispose();
  }

  /** After the window was reloaded. */
  private async revive(panel: vscode.WebviewPanel, state: unknown): Promise<void> {
    const uri = typeof state === "string" ? vscode.Uri.parse(state) : undefined;
    const text = uri && isReport(uri) ? await read(uri).catch(() => "") : "";
    if (uri && text && !this.panel) {
      this.draw(this.adopt(panel), { uri, scroll: 0 }, text);
    } else {
      panel.dispose();
    }
  }

  private adopt(panel: vscode.WebviewPanel): vscode.WebviewPanel {
    const localResourceRoots = ["media", "dist"].map((folder) => vscode.Uri.joinPath(this.extension, folder));
    panel.webview.options = { enableScripts: true, enableForms: false, localResourceRoots };
    panel.webview.onDidReceiveMessage((message: Message) => this.receive(message));
    panel.onDidDispose(() => (this.panel = undefined));
    return (this.panel = panel);
  }

  private draw(panel: vscode.WebviewPanel, visit: Visit, text: string): void {
    const name = basename(visit.uri.fsPath);
    // A tab has room for the name of a function or a test, but not for its file too.
    const title = withoutMarkup(/^# (.+)/m.exec(text)?.[1] ?? name).replace(/\S+\.\w+::(?:\w+(?:\.|::))*/, "");
    this.shown = visit;
    this.before = name.startsWith("commit-") ? this.before : undefined;
    panel.title = title.length > TITLE_LENGTH ? `${title.slice(0, TITLE_LENGTH - 1)}…` : title;
    panel.webview.html = this.page(panel.webview, visit, text);
  }

  private buttons(): Button[] {
    const { before, last } = this;
    const path = this.shown?.uri.fsPath ?? "";
    const ask = { title: "Ask a follow-up", command: "backstory.editor.ask", arguments: [last] };
    const offered = this.offers.get(path)?.buttons ?? [];
    const own = offered.length > 0 && this.ofPatch && this.ofPatch.report === last?.report ? this.ofPatch.buttons : offered;
    // A commit, a memory and the user's own pages are no investigation to go on with.
    const commands = /^(commit|memory|own)-/.test(basename(path)) ? [] : [...own, ask];
    return [
      ...(before ? [{ title: "← Back", press: () => this.show(before.uri, before.scroll) }] : []),
      ...commands.map(({ title, command, arguments: given = [] }) => ({
        title,
        press: () => vscode.commands.executeCommand(command, ...(given as unknown[])),
      })),
    ];
  }

  private sendButtons(): void {
    void this.panel?.webview.postMessage({ bar: ++this.bar, titles: this.buttons().map(({ title }) => title) });
  }

  private async receive(message: Message): Promise<void> {
    if ("link" in message) {
      await this.follow(message.link, message.scroll);
    } else if ("button" in message) {
      await (message.bar === this.bar ? this.buttons()[message.button]?.press() : undefined);
    } else {
      this.sendButtons();
    }
  }

  private async follow(link: string, scroll: number): Promise<void> {
    const [, commit, path = ""] = COMMIT.exec(link) ?? [];
    if (commit) {
      this.before = this.shown && { uri: this.shown.uri, scroll };
      await this.showCommit({ ...this.last, commit, path: decodeURIComponent(path) });
      return;
    }
    const uri = vscode.Uri.parse(link);
    const file = uri.with({ fragment: "" });
    await (isReport(file) ? this.show(file) : jumpTo(file, Number(/^L(\d+)/.exec(uri.fragment)?.[1] ?? 1)));
  }

  private page(webview: vscode.Webview, { uri, scroll }: Visit, text: string): string {
    const asset = (path: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.extension, path)).toString();
    const nonce = randomUUID();
    const policy = `default-src 'none'; base-uri 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
    const body = render(text);
    const drawing = body.includes('class="language-mermaid"') ? ["dist/mermaid.js", "media/diagrams.js"] : [];
    const scripts = ["media/timeline.js", "media/report.js", ...drawing].map((path) => `<script nonce="${nonce}" src="${asset(path)}"></script>`);
    return `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" nonce="${nonce}" href="${asset("media/report.css")}">
        </head>
        <body data-uri="${uri.toString()}" data-scroll="${String(Math.round(scroll))}">
          <nav></nav><main tabindex="-1">${body}</main>${scripts.join("")}
        </body>
      </html>`;
  }
}

function createPanel(): vscode.WebviewPanel {
  // A report can come a minute after it was asked for, when the user is typing again.
  const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
  return vscode.window.createWebviewPanel(VIEW, "Backstory", beside, { enableFindWidget: true, retainContextWhenHidden: true });
}

async function read(uri: vscode.Uri): Promise<string> {
  return new TextDecoder().decode(await vscode.workspace.fs.readFile(uri));
}
