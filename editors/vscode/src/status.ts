/** The status bar item, and the state that the side view's welcome texts depend on. */

import * as vscode from "vscode";

const LOOKS = {
  installing: { text: "$(loading~spin) Backstory: installing", command: "backstory.editor.showLog", hint: "Show the log" },
  starting: { text: "$(loading~spin) Backstory: starting", command: "backstory.editor.showLog", hint: "Show the log" },
  ready: { text: "$(history) Backstory", command: "backstory.editor.menu", hint: "Show Backstory's commands" },
  stopped: { text: "$(warning) Backstory: stopped", command: "backstory.editor.restart", hint: "Start the server" },
};

export class Status implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);

  show(state: keyof typeof LOOKS): void {
    const { text, command, hint } = LOOKS[state];
    Object.assign(this.item, { name: "Backstory", text, command, tooltip: hint });
    this.item.show();
    void vscode.commands.executeCommand("setContext", "backstory.state", state);
  }

  dispose(): void {
    this.item.dispose();
  }
}
