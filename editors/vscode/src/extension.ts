/** Wires the parts together. */

import * as vscode from "vscode";
import { run, runAtCursor, SERVER_COMMANDS } from "./commands";
import { Reports } from "./reports";
import { Server } from "./server";
import { askForApiKey } from "./settings";
import { Status } from "./status";

let running: Server | undefined;

export async function activate({ extensionUri, secrets, subscriptions }: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("Backstory", { log: true });
  const status = new Status();
  const reports = new Reports(vscode.Uri.joinPath(extensionUri, "media"));
  const server: Server = new Server(secrets, log, status, reports, (command, request) => run(server, command, request));
  const { registerCommand, executeCommand } = vscode.commands;
  subscriptions.push(
    log,
    status,
    reports,
    ...Object.entries(SERVER_COMMANDS).map(([id, command]) => registerCommand(id, () => runAtCursor(server, command))),
    registerCommand("backstory.editor.menu", () => executeCommand("workbench.action.quickOpen", ">Backstory: ")),
    registerCommand("backstory.editor.setApiKey", () => askForApiKey(secrets)),
    registerCommand("backstory.editor.restart", () => server.restart()),
    registerCommand("backstory.editor.showLog", () => {
      log.show();
    }),
    secrets.onDidChange(() => server.sendSettings()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("backstory.serverPath")) {
        await server.restart();
      } else if (change.affectsConfiguration("backstory")) {
        await server.sendSettings();
      }
    }),
  );
  running = server;
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
