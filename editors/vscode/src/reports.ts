/** Reports, rendered beside the code. VS Code's own Markdown preview does not follow `file:` links. */

import { basename } from "node:path";
import MarkdownIt from "markdown-it";
import * as vscode from "vscode";

// Reports quote commits and memories, which anyone may have written: no HTML, images or command links.
const markdown = new MarkdownIt({ html: false }).disable("image");
markdown.validateLink = (url) => /^(file|https?):/i.test(url);

/** Memory files are Markdown too, but the server opens those to be edited. */
export function isReport(uri: vscode.Uri): boolean {
  return uri.scheme === "file" && /\/reports\/[^/]+\.md$/.test(uri.path) && !uri.path.includes("/.backstory/memory/");
}

export class Reports implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;

  constructor(private readonly media: vscode.Uri) {}

  async show(uri: vscode.Uri): Promise<void> {
    const text = new TextDecoder().decode(await vscode.workspace.fs.readFile(uri));
    const panel = (this.panel ??= this.createPanel());
    panel.title = /^# (.+)/m.exec(text)?.[1]?.replace(/[`\\]/g, "") ?? basename(uri.fsPath);
    panel.webview.html = this.page(panel.webview, text);
    panel.reveal();
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private createPanel(): vscode.WebviewPanel {
    const panel = vscode.window.createWebviewPanel("backstory.report", "Backstory", vscode.ViewColumn.Beside, {
      enableScripts: true,
      enableFindWidget: true,
      localResourceRoots: [this.media],
    });
    panel.webview.onDidReceiveMessage(openCode);
    panel.onDidDispose(() => (this.panel = undefined));
    return panel;
  }

  private page(webview: vscode.Webview, text: string): string {
    const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.media, name)).toString();
    const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}`;
    return `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" href="${asset("report.css")}">
        </head>
        <body>${markdown.render(text)}<script src="${asset("report.js")}"></script></body>
      </html>`;
  }
}

async function openCode(link: string): Promise<void> {
  const uri = vscode.Uri.parse(link);
  const line = Math.max(Number(/^L(\d+)/.exec(uri.fragment)?.[1] ?? 1) - 1, 0);
  await vscode.commands.executeCommand("vscode.open", uri.with({ fragment: "" }), {
    viewColumn: vscode.window.visibleTextEditors[0]?.viewColumn ?? vscode.ViewColumn.One,
    selection: new vscode.Range(line, 0, line, 0),
  });
}
