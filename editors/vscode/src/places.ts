/** Where the user is, and going somewhere else. */

import * as vscode from "vscode";

/** While a report or the side view has the focus no editor is active, and the user means the code beside it. */
export function currentEditor(): vscode.TextEditor | undefined {
  return vscode.window.activeTextEditor ?? vscode.window.visibleTextEditors.find(isFile);
}

export function currentFile(): vscode.Uri | undefined {
  const { activeTextEditor, visibleTextEditors, tabGroups } = vscode.window;
  const tab = tabGroups.activeTabGroup.activeTab?.input;
  const candidates = [
    activeTextEditor?.document.uri,
    tab instanceof vscode.TabInputTextDiff ? tab.original : undefined,
    ...visibleTextEditors.map(({ document }) => document.uri),
  ];
  return candidates.find((uri) => uri && vscode.workspace.getWorkspaceFolder(uri));
}

/** The folder of the current file. Where that is open to doubt, the user picks one. */
export async function chooseFolder(): Promise<vscode.Uri | undefined> {
  const file = currentFile() ?? currentEditor()?.document.uri;
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (folders.length === 0) {
    if (file?.scheme === "file") {
      return file;
    }
    void vscode.window.showInformationMessage("Backstory: Open your project's folder first.");
    return undefined;
  }
  const known = folders.length === 1 ? folders[0] : file && vscode.workspace.getWorkspaceFolder(file);
  return (known ?? (await vscode.window.showWorkspaceFolderPick()))?.uri;
}

export function isFile(editor: vscode.TextEditor): boolean {
  return editor.document.uri.scheme === "file";
}

/** The column of the code, so that what opens does not cover the report. */
export function codeColumn(): vscode.ViewColumn {
  return vscode.window.visibleTextEditors.find(isFile)?.viewColumn ?? vscode.ViewColumn.One;
}

/** Lines count from 1, and columns from 0. */
export async function jumpTo(uri: vscode.Uri, line: number, column = 0): Promise<void> {
  if (uri.scheme === "file") {
    const start = new vscode.Position(Math.max(line - 1, 0), column);
    const selection = new vscode.Range(start, start);
    await vscode.commands.executeCommand("vscode.open", uri, { viewColumn: codeColumn(), selection });
  }
}
