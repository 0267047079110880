/** Searching memories, code, commits and docs as the user types. */

import * as vscode from "vscode";
import { chooseFolder, jumpTo } from "./places";
import type { Hit } from "./protocol";
import type { Server } from "./server";
import { forPick, withoutMarkup } from "./text";

const PAUSE_MS = 250;
const GROUPS = [
  { within: "memory", heading: "memories", icon: "note", limit: 6 },
  { within: "history", heading: "commits", icon: "git-commit", limit: 4 },
  { within: "code", heading: "code", icon: "symbol-method", limit: 6 },
  { within: "docs", heading: "docs", icon: "book", limit: 4 },
];

type Item = vscode.QuickPickItem & { hit?: Hit };

export async function search(server: Server): Promise<void> {
  const uri = (await chooseFolder())?.toString();
  // This starts a stopped server, or says why it cannot.
  if (!uri || !(await server.execute("backstory.memories", { uri, view: "timeline", limit: 1 }))) {
    return;
  }
  const pick = vscode.window.createQuickPick<Item>();
  // The last keeps the server's order, where VS Code would put literal matches first.
  Object.assign(pick, { title: "Search memory", placeholder: "Words or a question", sortByLabel: false });
  let latest = new vscode.CancellationTokenSource();

  async function refresh(text: string, cancelled: vscode.CancellationToken): Promise<void> {
    const items = text ? await find(server, { uri, text }, cancelled).catch(failure) : [];
    if (!cancelled.isCancellationRequested) {
      pick.items = items;
      pick.busy = false;
    }
  }

  pick.onDidChangeValue((text) => {
    latest.cancel();
    const { token } = (latest = new vscode.CancellationTokenSource());
    pick.busy = true;
    const timer = setTimeout(() => void refresh(text.trim(), token), PAUSE_MS);
    token.onCancellationRequested(() => {
      clearTimeout(timer);
    });
  });
  pick.onDidAccept(async () => {
    const hit = pick.selectedItems[0]?.hit;
    if (hit) {
      pick.hide();
      await open(server, uri, hit);
    }
  });
  pick.onDidHide(() => {
    latest.cancel();
    pick.dispose();
  });
  pick.show();
}

async function find(server: Server, request: object, cancelled: vscode.CancellationToken): Promise<Item[]> {
  const items: Item[] = [];
  for (const { within, heading, icon, limit } of GROUPS) {
    const hits = ((await server.send("backstory.search", { ...request, in: within, limit }, cancelled)) ?? []) as Hit[];
    if (hits.length > 0) {
      items.push({ label: heading, kind: vscode.QuickPickItemKind.Separator });
    }
    for (const hit of hits) {
      const label = `$(${icon}) ${forPick(name(hit))}`;
      items.push({ label, description: forPick(where(hit)), alwaysShow: true, hit });
    }
  }
  return items.length > 0 ? items : [{ label: "Nothing found", alwaysShow: true }];
}

function name({ kind, symbol, title }: Hit): string {
  return kind === "code" ? symbol || title : withoutMarkup(title);
}

function where({ kind, id, path, symbol, line }: Hit): string {
  return kind === "history" ? id.slice(0, 8) : kind === "memory" ? symbol || path : `${path}:${String(line)}`;
}

/** `uri` is the folder's. */
async function open(server: Server, uri: string, hit: Hit): Promise<void> {
  if (hit.kind === "history") {
    await server.execute("backstory.showCommit", { uri, commit: hit.id, path: hit.path });
    return;
  }
  await jumpTo(vscode.Uri.parse(hit.uri), hit.line);
  if (hit.kind === "memory") {
    await server.execute("backstory.showMemory", { uri, id: hit.id });
  }
}

function failure(error: unknown): Item[] {
  return [{ label: `$(error) ${forPick(error instanceof Error ? error.message : String(error))}`, alwaysShow: true }];
}
