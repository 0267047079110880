/** What the palette, the code actions and a report's buttons ask of the server. */

import * as vscode from "vscode";
import type { Patches } from "./patches";
import { chooseFolder, currentEditor, isFile } from "./places";
import type { Entry, Investigated, QuestionRun, Request } from "./protocol";
import type { Reports } from "./reports";
import type { Server } from "./server";
import { INVESTIGATIONS, MENU } from "./table";

const EXPLAIN = "backstory.explainRootCause";
const APPLY = "backstory.applyPatch";
const ARCHIVE = "backstory.archive";
const RUN_QUESTION = "backstory.runQuestion";
const INTENDED = "backstory.intended";

/**
 * By the end of the palette's id: the command table's entries, and those that only VS Code has.
 * It needs ids of its own, since the client registers the server's.
 */
export const PALETTE: Record<string, Entry> = {
  ...MENU,
  reviewPatch: { command: APPLY, about: "last", fields: { unverified: true } },
  resetDiary: {
    command: "backstory.diary",
    about: "folder",
    fields: { reset: true },
    warning: "Delete every page of your diary for this project?",
  },
  resetProfile: {
    command: "backstory.profile",
    about: "folder",
    fields: { reset: true },
    warning: "Forget your preferences for this project, your own edits too?",
  },
  question: {
    command: "backstory.learnModule",
    about: "folder",
    input: { field: "question", title: "Ask a question", prompt: 'Such as "Why does charge retry only once?"' },
  },
};

export class Commands {
  constructor(
    private readonly server: Server,
    private readonly reports: Reports,
    private readonly patches: Patches,
  ) {}

  /** A key binding or a report's button may give fields of the request. */
  async fromPalette({ command, about, input, fields, types, warning }: Entry, given: Request = {}): Promise<unknown> {
    if (!mayRun(command)) {
      return undefined;
    }
    const place = given.uri ? {} : await this.place(command, about);
    if (!place || (warning && !(await vscode.window.showWarningMessage(warning, { modal: true }, "Reset")))) {
      return undefined;
    }
    const request = { ...place, ...fields, ...given };
    if (input && !request[input.field]) {
      const { title, prompt } = input;
      const typed = (await vscode.window.showInputBox({ title, prompt, ignoreFocusOut: true }))?.trim();
      if (!typed) {
        return undefined;
      }
      request[input.field] = typed;
      if (types && (request.type ??= await chooseType(types)) === undefined) {
        return undefined;
      }
    }
    return this.run(command, request);
  }

  /** From a code action or a lens, which name the server's command. */
  async fromServer(command: string, request: Request): Promise<unknown> {
    if (command === PALETTE.remember?.command) {
      return this.fromPalette(PALETTE.remember, request);
    }
    if (command === INTENDED && request.reason === undefined) {
      const reason = await vscode.window.showInputBox({
        title: "This is intended",
        prompt: "Why? The reason becomes a decision for CI and teammates. With none, only your editor stops warning.",
        ignoreFocusOut: true,
      });
      return reason === undefined ? undefined : this.run(command, { ...request, reason });
    }
    return mayRun(command) ? this.run(command, request) : undefined;
  }

  private async run(command: string, request: Request): Promise<unknown> {
    if (command === APPLY) {
      return this.patches.review(request);
    }
    const result = await this.server.execute(command, request);
    if (result && command === ARCHIVE && !request.undo) {
      void vscode.window
        .showInformationMessage("Backstory: Archived.", "Undo")
        .then((choice) => choice && this.run(ARCHIVE, { ...request, undo: true }));
    } else if (result && command in INVESTIGATIONS) {
      const explained = command === RUN_QUESTION ? (result as QuestionRun).explanation : null;
      this.offerPatch(explained ?? (result as Investigated), request);
    }
    return result;
  }

  private offerPatch({ report, root, patch, can_verify }: Investigated, request: Request): void {
    const uri = root ?? request.uri;
    if (report) {
      const file = vscode.Uri.file(report);
      const given = [{ uri, report: file.toString() }];
      const button = (title: string, name: string) => ({ title, command: `backstory.editor.${name}`, arguments: given });
      this.reports.offer(file, uri, [
        ...(can_verify ? [button("Verify", "again")] : []),
        ...(patch ? [button(patch.verified ? "Review the patch" : "Apply anyway", "reviewPatch")] : []),
      ]);
    }
  }

  private async place(command: string, about: Entry["about"]): Promise<Request | undefined> {
    if (about === "cursor") {
      return atCursor(command);
    }
    if (about === "last" && this.reports.last) {
      return this.reports.last;
    }
    const folder = await chooseFolder();
    return folder && { uri: folder.toString() };
  }
}

async function chooseType(types: Record<string, string>): Promise<string | undefined> {
  const rows = Object.entries(types).map(([type, description]) => ({
    label: type.replace(/^./, (first) => first.toUpperCase()) || "Automatic",
    description,
    type,
  }));
  return (await vscode.window.showQuickPick(rows, { title: "What kind of memory is it?", ignoreFocusOut: true }))?.type;
}

function mayRun(command: string): boolean {
  if (vscode.workspace.isTrusted || !(command in INVESTIGATIONS)) {
    return true;
  }
  const message = "Backstory: An investigation may run this project's code. Trust the workspace first.";
  void vscode.window
    .showWarningMessage(message, "Manage trust")
    .then((choice) => choice && vscode.commands.executeCommand("workbench.trust.manage"));
  return false;
}

async function atCursor(command: string): Promise<Request | undefined> {
  const editor = currentEditor();
  // Only in Python can the cursor mean a test to run. Anywhere else the selection is the failure.
  const inLog = command === EXPLAIN && editor && !(isFile(editor) && editor.document.languageId === "python");
  const text = (inLog ? editor.document.getText(editor.selection) : "") || undefined;
  if (editor && isFile(editor)) {
    const position = ({ line, character }: vscode.Position) => ({ line, character });
    const range = { start: position(editor.selection.start), end: position(editor.selection.end) };
    return { uri: editor.document.uri.toString(), range, text };
  }
  if (command === EXPLAIN) {
    const folder = await chooseFolder();
    return folder && { uri: folder.toString(), text };
  }
  void vscode.window.showInformationMessage("Backstory: Open a file of your project first.");
  return undefined;
}
