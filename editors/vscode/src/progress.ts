/** An investigation's progress, with a Cancel button in sight. The library's own is hidden in the status bar. */

import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";
import { forMessage } from "./text";

type Report = lsp.WorkDoneProgressBegin | lsp.WorkDoneProgressReport | lsp.WorkDoneProgressEnd;

interface Bar {
  title: string;
  shown: vscode.Progress<{ message?: string }>;
  token?: lsp.ProgressToken;
  step?: string;
  isWaiting?: boolean;
}

export class Progress {
  private readonly bars = new Set<Bar>();

  async during<T>(doing: string, work: (cancelled: vscode.CancellationToken) => Promise<T>): Promise<T> {
    const title = `Backstory: ${doing}`;
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    return vscode.window.withProgress(options, async (shown, cancelled) => {
      const bar = { title, shown };
      this.bars.add(bar);
      try {
        return await work(cancelled);
      } finally {
        this.bars.delete(bar);
      }
    });
  }

  /** VS Code hides a question after some seconds, and the investigation would then seem to hang. */
  async ask({ message, actions = [] }: lsp.ShowMessageRequestParams): Promise<lsp.MessageActionItem | null> {
    const bars = [...this.bars];
    const wait = (isWaiting: boolean) => {
      for (const bar of bars) {
        bar.isWaiting = isWaiting;
        draw(bar);
      }
    };
    wait(true);
    const question = `Backstory: ${forMessage(message).replace(/^Backstory: /, "")}`;
    const answer = await vscode.window.showInformationMessage(question, ...actions);
    wait(false);
    return answer ?? null;
  }

  /** Whether the report was an investigation's. Others, such as indexing, belong in the status bar. */
  take(token: lsp.ProgressToken, report: Report): boolean {
    const bar = [...this.bars].find((each) =>
      report.kind === "begin" ? each.token === undefined && each.title === report.title : each.token === token,
    );
    if (!bar || report.kind === "end") {
      return false;
    }
    bar.token = token;
    bar.step = report.message;
    // The server may have stopped waiting for an answer, which a later step shows.
    bar.isWaiting &&= report.kind === "begin";
    draw(bar);
    return true;
  }
}

function draw({ shown, step = "Starting", isWaiting }: Bar): void {
  const waiting = "Waiting for your answer in the [notifications](command:notifications.showList)";
  shown.report({ message: isWaiting ? waiting : forMessage(step) });
}
