/** What the palette and the code actions ask of the server. */

import * as vscode from "vscode";
import type { Request, Server } from "./server";

const REMEMBER = "backstory.remember";
const EXPLAIN = "backstory.explainRootCause";

/** The palette needs ids of its own: the client registers the server's, and those take an argument. */
export const SERVER_COMMANDS = {
  "backstory.editor.learn": "backstory.learnModule",
  "backstory.editor.explain": EXPLAIN,
  "backstory.editor.remember": REMEMBER,
  "backstory.editor.why": "backstory.showBackstory",
};

export async function runAtCursor(server: Server, command: string): Promise<unknown> {
  // While a report has the focus no editor is active, and the user means the code beside it.
  const editor = vscode.window.activeTextEditor ?? vscode.window.visibleTextEditors.find(isFile);
  const request = editor && requestFor(editor, command);
  if (!request) {
    void vscode.window.showInformationMessage("Backstory: Open a file of your project first.");
    return undefined;
  }
  return run(server, command, request);
}

export async function run(server: Server, command: string, request: Request): Promise<unknown> {
  if (command !== REMEMBER || request.text) {
    return server.execute(command, request);
  }
  const text = await vscode.window.showInputBox({
    title: "Remember",
    prompt: "What should the next person know about this code?",
    ignoreFocusOut: true,
  });
  return text?.trim() ? server.execute(command, { ...request, text }) : undefined;
}

function requestFor(editor: vscode.TextEditor, command: string): Request | undefined {
  const { document, selection } = editor;
  if (isFile(editor)) {
    const position = ({ line, character }: vscode.Position) => ({ line, character });
    const range = { start: position(selection.start), end: position(selection.end) };
    // The server follows Python buffers only, so a traceback selected in a log has to be sent along.
    const inLog = command === EXPLAIN && document.languageId !== "python" && !selection.isEmpty;
    return { uri: document.uri.toString(), range, text: inLog ? document.getText(selection) : undefined };
  }
  const folder = vscode.workspace.workspaceFolders?.[0];
  return command === EXPLAIN && folder && !selection.isEmpty
    ? { uri: folder.uri.toString(), text: document.getText(selection) }
    : undefined;
}

function isFile(editor: vscode.TextEditor): boolean {
  return editor.document.uri.scheme === "file";
}
