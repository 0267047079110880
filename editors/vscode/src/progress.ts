/** An investigation's progress, with a Cancel button in sight. The library's own is hidden in the status bar. */

import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";
import { forMessage } from "./text";

type Report = lsp.WorkDoneProgressBegin | lsp.WorkDoneProgressReport | lsp.WorkDoneProgressEnd;

interface Bar {
  title: string;
  shown: vscode.Progress<{ message?: string }>;
  token?: lsp.ProgressToken;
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
    const say = (text: string) => {
      for (const { shown } of this.bars) {
        shown.report({ message: text });
      }
    };
    say("Waiting for your answer in the [notifications](command:notifications.showList)");
    const question = `Backstory: ${forMessage(message).replace(/^Backstory: /, "")}`;
    const answer = await vscode.window.showInformationMessage(question, ...actions);
    say("Going on");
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
    bar.shown.report({ message: forMessage(report.message ?? "") });
    return true;
  }
}
