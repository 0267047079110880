/** The server's life: finding, starting and stopping it, and sending it commands. */

import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { locateServer } from "./locate";
import { isReport, type Reports } from "./reports";
import { serverSettings } from "./settings";
import type { Status } from "./status";

/** The one object that every server command takes. */
export type Request = Record<string, unknown>;

const CANCELLED: number[] = [lsp.LSPErrorCodes.RequestCancelled, lsp.LSPErrorCodes.ServerCancelled];

export class Server {
  private client: Promise<lsp.LanguageClient | undefined> = Promise.resolve(undefined);

  constructor(
    private readonly secrets: vscode.SecretStorage,
    private readonly log: vscode.LogOutputChannel,
    private readonly status: Status,
    private readonly reports: Reports,
    /** Called for the server's commands when a code action or another extension runs them. */
    private readonly onCommand: (command: string, request: Request) => Promise<unknown>,
  ) {}

  /** Restarts queue up, because two clients at once would register the same commands. */
  async restart(): Promise<void> {
    this.client = this.stop().then(() => this.start());
    await this.client;
  }

  async stop(): Promise<void> {
    const client = await this.client;
    if (client?.isRunning()) {
      await client.dispose().catch((error: unknown) => {
        this.log.warn(`The server did not stop cleanly: ${String(error)}`);
      });
    }
  }

  async sendSettings(): Promise<void> {
    const client = await this.client;
    if (client?.isRunning()) {
      const settings = { backstory: await serverSettings(this.secrets) };
      await client.sendNotification(lsp.DidChangeConfigurationNotification.type, { settings });
    }
  }

  /** The server's answer, or undefined once the user has been told why there is none. */
  async execute(command: string, request: Request): Promise<unknown> {
    if (!(await this.client)?.isRunning()) {
      await this.restart(); // It may have been installed since.
    }
    const client = await this.client;
    try {
      return await client?.sendRequest(lsp.ExecuteCommandRequest.type, { command, arguments: [request] });
    } catch (error) {
      if (!(error instanceof lsp.ResponseError)) {
        throw error;
      }
      if (!CANCELLED.includes(error.code)) {
        void vscode.window.showErrorMessage(`Backstory: ${withoutLinks(error.message)}`);
      }
      return undefined;
    }
  }

  private async start(): Promise<lsp.LanguageClient | undefined> {
    const found = locateServer(vscode.workspace.getConfiguration("backstory").get("serverPath", ""));
    if ("problem" in found) {
      void this.complain(found.problem);
      return undefined;
    }
    this.log.info(`Starting ${found.path}, found through ${found.source}.`);
    this.status.show("starting");
    const executable = { command: found.path, args: ["serve", "--stdio"] };
    const client = new QuietClient("backstory", "Backstory", executable, await this.options());
    try {
      await client.start();
    } catch (error) {
      this.log.error(String(error));
      void this.complain(`${found.path} did not start. Run \`backstory doctor\` in a terminal to see why.`);
      return undefined;
    }
    this.status.show("ready");
    client.onDidChangeState(({ newState }) => {
      this.status.show(newState === lsp.State.Running ? "ready" : "stopped");
    });
    return client;
  }

  private async options(): Promise<lsp.LanguageClientOptions> {
    return {
      documentSelector: [{ scheme: "file", language: "python" }],
      initializationOptions: await serverSettings(this.secrets),
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      markdown: { isTrusted: false, supportHtml: false },
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
        closed: () => {
          void this.client.then((started) => started && this.complain("The server stopped. The log may say why."));
          return { action: lsp.CloseAction.DoNotRestart, handled: true };
        },
      },
      middleware: {
        executeCommand: (command, [request]) => this.onCommand(command, (request ?? {}) as Request),
        window: {
          showDocument: async (params, token, next) => {
            const uri = vscode.Uri.parse(params.uri);
            if (!isReport(uri)) {
              return next(params, token);
            }
            await this.reports.show(uri);
            return { success: true };
          },
        },
      },
    };
  }

  private async complain(problem: string): Promise<void> {
    this.log.error(problem);
    this.status.show("stopped");
    const choice = await vscode.window.showErrorMessage(`Backstory: ${problem}`, "Try again", "Settings", "Log");
    if (choice === "Try again") {
      await this.restart();
    } else if (choice === "Settings") {
      await vscode.commands.executeCommand("workbench.action.openSettings", "backstory.serverPath");
    } else if (choice === "Log") {
      this.log.show();
    }
  }
}

/** The library announces one failed start up to three times. Here it only logs, and `complain` speaks once. */
class QuietClient extends lsp.LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** Notifications turn `[label](command:...)` into a link, and messages can quote a repository's text. */
function withoutLinks(message: string): string {
  return message.replaceAll("](", "] (");
}
