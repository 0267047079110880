/** The settings that the server takes. The key is kept in secret storage, never in a settings file. */

import * as vscode from "vscode";

const API_KEY = "backstory.apiKey";
const SENT = ["model", "baseUrl", "python", "suite", "exclude"];

export async function serverSettings(secrets: vscode.SecretStorage): Promise<Record<string, unknown>> {
  const settings = vscode.workspace.getConfiguration("backstory");
  return { ...Object.fromEntries(SENT.map((name) => [name, settings.get(name)])), apiKey: await secrets.get(API_KEY) };
}

export async function askForApiKey(secrets: vscode.SecretStorage): Promise<void> {
  const key = await vscode.window.showInputBox({
    title: "The model's API key",
    prompt: "Leave it empty to forget the stored key.",
    password: true,
    ignoreFocusOut: true,
  });
  if (key !== undefined) {
    await (key.trim() ? secrets.store(API_KEY, key.trim()) : secrets.delete(API_KEY));
  }
}
