/** Wires the parts together. */

import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Host } from "./client";
import { Commands, PALETTE } from "./commands";
import { Installer } from "./install";
import { Interpreters } from "./interpreter";
import { showAgenda, showFindings, showQueue, showReports, showWarnings } from "./lists";
import { showMemories } from "./memories";
import { showMenu } from "./menu";
import { Patches } from "./patches";
import { Progress } from "./progress";
import type { Request } from "./protocol";
import { Reports } from "./reports";
import { search } from "./search";
import { Server } from "./server";
import { Settings } from "./settings";
import { Status } from "./status";

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("Backstory", { log: true });
  const status = new Status();
  const reports = new Reports(context.extensionUri, (request) => onCommand("backstory.showCommit", request));
  const interpreters = new Interpreters(log);
  const settings = new Settings(context.secrets, interpreters);
  const onCommand: Host["onCommand"] = (command, request) => commands.fromServer(command, request);
  const host = { log, settings, reports, progress: new Progress(), onCommand };
  const server = new Server(host, status, new Installer(context, interpreters, log));
  const patches = new Patches(server, reports);
  const commands: Commands = new Commands(server, reports, patches);
  const { registerCommand } = vscode.commands;
  // One that is in the palette too, such as `search`, has a window of its own for the answer.
  const own: Record<string, () => unknown> = {
    search: () => search(server),
    warnings: () => showWarnings(server),
    review: () => showFindings(server),
    agenda: () => showAgenda(server, commands),
    queue: () => showQueue(server, patches),
    applyPatch: () => patches.apply(),
    discardPatch: () => patches.discard(),
    rejectPatch: () => patches.reject(),
    reports: () => showReports(server, reports),
    menu: () => showMenu(context.extension),
    walkthrough: () => openWalkthrough(`${context.extension.id}#start`),
    setApiKey: () => settings.askForApiKey(),
    install: () => server.install(),
    restart: () => server.restart(),
    showLog: () => {
      log.show();
    },
  };
  const sent = Object.entries(PALETTE).filter(([name]) => !(name in own));
  const sendSettings = () => server.sendSettings();
  context.subscriptions.push(
    log,
    status,
    reports,
    interpreters,
    patches,
    showMemories(server, commands, log),
    ...Object.entries(own).map(([name, run]) => registerCommand(`backstory.editor.${name}`, run)),
    ...sent.map(([name, entry]) =>
      registerCommand(`backstory.editor.${name}`, (given?: Request) =>
        // A menu passes the file that it was opened on.
        commands.fromPalette(entry, given instanceof vscode.Uri ? {} : (given ?? {})),
      ),
    ),
    context.secrets.onDidChange(sendSettings),
    interpreters.onDidChange(sendSettings),
    vscode.workspace.onDidGrantWorkspaceTrust(sendSettings),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("backstory.serverPath")) {
        await server.restart();
      } else if (change.affectsConfiguration("backstory")) {
        await sendSettings();
      }
    }),
  );
  running = server;
  await server.restart();
}

/** VS Code loads walkthroughs on the first such call, and answers that one with its own. */
async function openWalkthrough(id: string): Promise<void> {
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", id);
  await pause(700);
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", id);
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
