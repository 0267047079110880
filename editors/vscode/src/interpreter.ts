/** The interpreter that the user chose in the Python extension, where that is installed. */

import * as vscode from "vscode";

interface Environments {
  getActiveEnvironmentPath(folder?: vscode.Uri): { path: string };
  resolveEnvironment(path: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

export class Interpreters implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly subscriptions: { dispose(): unknown }[] = [this.changed];
  private environments: Environments | undefined;

  constructor(private readonly log: vscode.LogOutputChannel) {
    const connect = () => void this.connect();
    this.subscriptions.push(vscode.extensions.onDidChange(connect), vscode.workspace.onDidGrantWorkspaceTrust(connect));
    connect();
  }

  async of(folder: vscode.Uri | undefined): Promise<string | undefined> {
    try {
      // The active path may be an environment's folder, or just "python".
      const chosen = await this.environments?.resolveEnvironment(this.environments.getActiveEnvironmentPath(folder));
      return chosen?.executable.uri?.fsPath;
    } catch (error) {
      this.log.warn(`The Python extension named no interpreter: ${String(error)}`);
      return undefined;
    }
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  /** Nothing waits for this, since the Python extension can take many seconds to start. */
  private async connect(): Promise<void> {
    const python = vscode.extensions.getExtension<{ environments?: Environments } | undefined>("ms-python.python");
    if (!python || !vscode.workspace.isTrusted) {
      return;
    }
    try {
      const environments = (await python.activate())?.environments;
      if (environments && !this.environments) {
        this.environments = environments;
        const announce = () => {
          this.changed.fire();
        };
        this.subscriptions.push(environments.onDidChangeActiveEnvironmentPath(announce));
        announce();
      }
    } catch (error) {
      this.log.warn(`The Python extension did not start: ${String(error)}`);
    }
  }
}
