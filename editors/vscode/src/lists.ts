/** The warnings, a review's findings, the agenda, the approval queue and the reports, as pick lists. */

import * as vscode from "vscode";
import type { Commands } from "./commands";
import type { Patches } from "./patches";
import { chooseFolder, jumpTo } from "./places";
import type { Listed, ListedReport, Proposal, Warning } from "./protocol";
import type { Reports } from "./reports";
import type { Server } from "./server";
import { forPick, withoutMarkup } from "./text";

export async function showWarnings(server: Server): Promise<void> {
  const { answer } = await load(server, "backstory.warnings");
  await goToOne("Warnings", "No code repeats a past bug.", answer as Warning[] | undefined);
}

export async function showFindings(server: Server): Promise<void> {
  const { answer } = await load(server, "backstory.review");
  const findings = (answer as { findings: Warning[] } | undefined)?.findings;
  await goToOne("Review", "The review found nothing in your changes.", findings);
}

async function goToOne(title: string, empty: string, warnings: Warning[] | undefined): Promise<void> {
  const chosen = await pick(title, empty, warnings, ({ kind, level, path, line, message }) => {
    const [what, why] = message.split("\n").map(forPick);
    return {
      label: `$(${kind === "bug" || level === "warning" ? "warning" : "info"}) ${forPick(`${path}:${String(line)}`)}`,
      description: why && what,
      detail: why ?? what,
    };
  });
  if (chosen) {
    await jumpTo(vscode.Uri.parse(chosen.uri), chosen.line, chosen.column);
  }
}

export async function showAgenda(server: Server, commands: Commands): Promise<void> {
  const { uri, answer } = await load(server, "backstory.agenda");
  const items = (answer as { items: Listed[] } | undefined)?.items;
  const chosen = await pick("Agenda", "There is no open question.", items, ({ title }) => ({ label: forPick(title) }));
  const verbs = [
    { label: "Run", description: "Investigate it now", command: "backstory.runQuestion" },
    { label: "Dismiss", description: "Drop it for good", command: "backstory.dismissQuestion" },
  ];
  const verb = chosen && (await vscode.window.showQuickPick(verbs, { title: chosen.title }));
  if (verb) {
    await commands.fromServer(verb.command, { uri, id: chosen.id });
  }
}

export async function showQueue(server: Server, patches: Patches): Promise<void> {
  const { uri, answer } = await load(server, "backstory.queue");
  const items = (answer as { items: Proposal[] } | undefined)?.items;
  const chosen = await pick("Patches to approve", "No patch is waiting. An audit makes them.", items, (each) => ({
    label: forPick(`${each.path}:${String(each.line)}`),
    description: each.verified ? "verified" : "not verified",
    detail: forPick(each.title),
  }));
  if (chosen) {
    await patches.review({ uri, id: chosen.id });
  }
}

export async function showReports(server: Server, reports: Reports): Promise<void> {
  const { answer } = await load(server, "backstory.reports");
  const chosen = await pick("Reports", "There is no report yet.", answer as ListedReport[] | undefined, (each) => ({
    label: forPick(withoutMarkup(each.title)),
    description: each.written,
  }));
  if (chosen) {
    await reports.show(vscode.Uri.parse(chosen.uri));
  }
}

async function load(server: Server, command: string): Promise<{ uri?: string; answer: unknown }> {
  const uri = (await chooseFolder())?.toString();
  return { uri, answer: uri ? await server.execute(command, { uri }) : undefined };
}

/** Without items, the user has been told why. */
async function pick<T>(
  title: string,
  empty: string,
  items: T[] | undefined,
  row: (item: T) => vscode.QuickPickItem,
): Promise<T | undefined> {
  if (items?.length) {
    const rows = items.map((item) => ({ ...row(item), item }));
    const options = { title, matchOnDescription: true, matchOnDetail: true, ignoreFocusOut: true };
    return (await vscode.window.showQuickPick(rows, options))?.item;
  }
  if (items) {
    void vscode.window.showInformationMessage(`Backstory: ${empty}`);
  }
  return undefined;
}
