/** A patch opens as a diff, and is applied only from there. A request with an `id` is about the approval queue. */

import { once } from "node:events";
import { basename } from "node:path";
import * as vscode from "vscode";
import { codeColumn } from "./places";
import type { Preview, Request } from "./protocol";
import type { Reports } from "./reports";
import type { Server } from "./server";
import { forMessage, withoutMarkup } from "./text";

const SCHEME = "backstory-patch";

interface Shown {
  request: Request;
  preview: Preview;
  texts: Map<string, string>;
  closed: AbortController;
}

export class Patches implements vscode.Disposable {
  private shown: Shown | undefined;
  private count = 0;
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) => this.shown?.texts.get(uri.toString()),
  });
  private readonly closing = vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
    const isShown = ({ input }: vscode.Tab) => isPatch(input) && this.shown?.texts.has(input.modified.toString());
    if (closed.some(isShown) && patchTabs().length === 0) {
      this.forget();
    }
  });

  constructor(
    private readonly server: Server,
    private readonly reports: Reports,
  ) {}

  async review(request: Request): Promise<void> {
    const preview = await this.preview(request);
    if (!preview) {
      return;
    }
    const viewColumn = codeColumn();
    await this.discard();
    const shown = (this.shown = { request, preview, texts: new Map<string, string>(), closed: new AbortController() });
    for (const { uri, text } of preview.files) {
      const file = vscode.Uri.parse(uri);
      // VS Code keeps the text of an address that it has seen.
      const patched = file.with({ scheme: SCHEME, query: String(this.count++) });
      shown.texts.set(patched.toString(), text);
      const title = `${basename(file.fsPath)} (Backstory's patch)`;
      await vscode.commands.executeCommand("vscode.diff", file, patched, title, { viewColumn, preview: false });
    }
    if (this.shown === shown) {
      this.ask(shown);
    }
  }

  /** Only a notification of progress can be taken away again, so its buttons are links. */
  private ask({ request, preview, closed }: Shown): void {
    // The report has the rest of the caveat.
    const [checked = ""] = withoutMarkup(preview.caveat).split(/(?<=\.) /);
    const buttons = [
      { title: request.id ? "Approve" : preview.verified ? "Apply" : "Apply anyway", command: "backstory.editor.applyPatch" },
      request.id ? { title: "Reject", command: "backstory.editor.rejectPatch" } : { title: "Discard", command: "backstory.editor.discardPatch" },
    ];
    this.reports.offerForPatch(request.report, buttons);
    const links = buttons.map(({ title, command }) => `[${title}](command:${command})`).join(" · ");
    const title = `Backstory: Apply this patch? ${forMessage(checked)} ${links}`;
    // Without the Cancel button it would be cut to one line.
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    void vscode.window.withProgress(options, (progress, cancelled) => {
      cancelled.onCancellationRequested(() => this.discard());
      progress.report({ increment: 100 });
      return once(closed.signal, "abort");
    });
  }

  async reject(): Promise<void> {
    if (this.shown?.request.id && (await this.server.execute("backstory.rejectPatch", this.shown.request))) {
      await this.discard();
    }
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
      if (!shown.request.id) {
        this.reports.withdrawOffers(now.files[0]?.uri ?? "");
      }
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
    this.forget();
    await vscode.window.tabGroups.close(patchTabs());
  }

  dispose(): void {
    this.forget();
    this.provider.dispose();
    this.closing.dispose();
  }

  private forget(): void {
    this.shown?.closed.abort();
    this.shown = undefined;
    this.reports.offerForPatch(undefined, []);
  }

  private async preview(request: Request): Promise<Preview | undefined> {
    return (await this.server.execute("backstory.previewPatch", request)) as Preview | undefined;
  }
}

function isPatch(input: unknown): input is vscode.TabInputTextDiff {
  return input instanceof vscode.TabInputTextDiff && input.modified.scheme === SCHEME;
}

function patchTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs).filter(({ input }) => isPatch(input));
}

/** Counted from 0: the first hunk's start, and its lines of context. */
function firstChange(diff: string): number {
  const [, start = "1", context = ""] = /^@@ -\S+ \+(\d+).*\n((?: [^\n]*\n)*)/m.exec(diff) ?? [];
  return Math.max(Number(start) - 2 + context.split("\n").length, 0);
}
