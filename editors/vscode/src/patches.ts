/** A patch opens as a diff, and is applied only from there. A request with an `id` is about the approval queue. */

import { basename } from "node:path";
import * as vscode from "vscode";
import { codeColumn } from "./places";
import type { Preview, Request } from "./protocol";
import type { Server } from "./server";
import { forMessage, withoutMarkup } from "./text";

const SCHEME = "backstory-patch";

export class Patches implements vscode.Disposable {
  private shown: { request: Request; preview: Preview; texts: Map<string, string> } | undefined;
  private count = 0;
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) => this.shown?.texts.get(uri.toString()),
  });

  constructor(private readonly server: Server) {}

  async review(request: Request): Promise<void> {
    const preview = await this.preview(request);
    if (!preview) {
      return;
    }
    const viewColumn = codeColumn();
    await this.discard();
    const shown = (this.shown = { request, preview, texts: new Map<string, string>() });
    for (const { uri, text } of preview.files) {
      const file = vscode.Uri.parse(uri);
      // VS Code keeps the text of an address that it has seen.
      const patched = file.with({ scheme: SCHEME, query: String(this.count++) });
      shown.texts.set(patched.toString(), text);
      const title = `${basename(file.fsPath)} (Backstory's patch)`;
      await vscode.commands.executeCommand("vscode.diff", file, patched, title, { viewColumn, preview: false });
    }
    // The report has the rest of the caveat.
    const [checked = ""] = withoutMarkup(preview.caveat).split(/(?<=\.) /);
    const question = forMessage(`Backstory: Apply this patch? ${checked}`);
    const [yes, no] = request.id ? ["Approve", "Reject"] : ["Apply", "Discard"];
    void vscode.window.showInformationMessage(question, yes, no).then(async (choice) => {
      if (!choice || this.shown !== shown) {
        return;
      }
      if (choice === "Reject") {
        await this.server.execute("backstory.rejectPatch", request);
      }
      await (choice === yes ? this.apply() : this.discard());
    });
  }

  async apply(): Promise<void> {
    const shown = this.shown;
    const now = shown && (await this.preview(shown.request));
    if (!shown || !now) {
      return;
    }
    if (now.diff !== shown.preview.diff) {
      // Another explanation has ended since, and nobody has seen its patch.
      await this.review(shown.request);
    } else if (await this.server.execute("backstory.applyPatch", { ...shown.request, diff: now.diff })) {
      const line = firstChange(now.diff);
      const viewColumn = codeColumn();
      for (const [index, { uri }] of [...now.files.entries()].reverse()) {
        const selection = index === 0 ? new vscode.Range(line, 0, line, 0) : undefined;
        await vscode.window.showTextDocument(vscode.Uri.parse(uri), { viewColumn, selection, preview: false });
      }
      await this.discard();
    }
  }

  async discard(): Promise<void> {
    this.shown = undefined;
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    await vscode.window.tabGroups.close(
      tabs.filter(({ input }) => input instanceof vscode.TabInputTextDiff && input.modified.scheme === SCHEME),
    );
  }

  dispose(): void {
    this.provider.dispose();
  }

  private async preview(request: Request): Promise<Preview | undefined> {
    return (await this.server.execute("backstory.previewPatch", request)) as Preview | undefined;
  }
}

/** Counted from 0: the first hunk's start, and its lines of context. */
function firstChange(diff: string): number {
  const [, start = "1", context = ""] = /^@@ -\S+ \+(\d+).*\n((?: [^\n]*\n)*)/m.exec(diff) ?? [];
  return Math.max(Number(start) - 2 + context.split("\n").length, 0);
}
