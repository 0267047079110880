/** Installs the server's source, which is in the .vsix. Backstory itself is never fetched from a registry. */

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as vscode from "vscode";
import type { Interpreters } from "./interpreter";
import { findProgram, programIn } from "./locate";

/** Of the bundled source; build.mjs fills it in. */
declare const SERVER_DIGEST: string;

const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const IS_SUITABLE = "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))";
const HOME = `server-${SERVER_DIGEST}`;

export class InstallFailed extends Error {}

export class Installer {
  private readonly storage: string;
  private readonly home: string;
  private readonly environment: string;
  /** Written last, so that half an installation is never started. */
  private readonly receipt: string;
  private running: Thenable<boolean> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly interpreters: Interpreters,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.storage = context.globalStorageUri.fsPath;
    this.home = join(this.storage, HOME);
    this.environment = join(this.home, "environment");
    this.receipt = join(this.home, "complete");
  }

  get installed(): string | undefined {
    return existsSync(this.receipt) ? programIn(this.environment, "backstory") : undefined;
  }

  /** False if the user cancelled. */
  async install(): Promise<boolean> {
    const title = "Backstory: Installing the server";
    const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
    this.running ??= vscode.window.withProgress(options, async (_, cancelled) => {
      const abort = new AbortController();
      cancelled.onCancellationRequested(() => {
        abort.abort();
      });
      try {
        await this.build(abort.signal);
        return true;
      } catch (error) {
        if (abort.signal.aborted) {
          return false;
        }
        throw error instanceof InstallFailed ? error : new InstallFailed(`${String(error)}.`);
      } finally {
        this.running = undefined;
      }
    });
    return this.running;
  }

  private async build(signal: AbortSignal): Promise<void> {
    const source = join(this.home, "source");
    await rm(this.home, { recursive: true, force: true });
    await mkdir(this.home, { recursive: true });
    await cp(this.context.asAbsolutePath("dist/server"), source, { recursive: true });
    // The build obeys the nearest .gitignore, which might else be one in the user's home.
    await writeFile(join(source, ".gitignore"), "");
    for (const [program, args] of await this.steps(signal)) {
      if (!(await this.succeeds(program, args, signal))) {
        throw new InstallFailed("The log says why. Check the connection and your package index, then try again.");
      }
    }
    await writeFile(this.receipt, "");
    for (const old of (await readdir(this.storage)).filter((name) => name.startsWith("server-") && name !== HOME)) {
      await rm(join(this.storage, old), { recursive: true }).catch((error: unknown) => {
        this.log.warn(`An older server is left in place: ${String(error)}`);
      });
    }
  }

  private async steps(signal: AbortSignal): Promise<[string, string[]][]> {
    const python = programIn(this.environment, "python");
    // Relative, because uv splits the path of a constraints file at spaces, as in "Application Support".
    const what = ["--constraint", "source/constraints.txt", "./source"];
    const uv = findProgram("uv");
    if (uv) {
      return [
        [uv, ["venv", "--no-project", "--python", ">=3.11", this.environment]],
        [uv, ["pip", "install", "--python", python, ...what]],
      ];
    }
    for (const base of [...PYTHONS.map(findProgram), await this.interpreters.of(undefined)]) {
      if (base && (await this.succeeds(base, ["-c", IS_SUITABLE], signal))) {
        return [
          [base, ["-m", "venv", this.environment]],
          [python, ["-m", "pip", "install", "--no-input", ...what]],
        ];
      }
    }
    throw new InstallFailed("It needs uv, or Python 3.11 or later with venv. Install one, then try again.");
  }

  private succeeds(program: string, args: string[], signal: AbortSignal): Promise<boolean> {
    this.log.info(`Running ${[program, ...args].join(" ")}`);
    return new Promise((resolve, reject) => {
      const child = spawn(program, args, { cwd: this.home, signal, windowsHide: true, stdio: ["ignore", "pipe", "pipe"] });
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding("utf8").on("data", (text: string) => {
          this.log.info(text.trimEnd());
        });
      }
      child.on("error", reject).on("close", (status) => {
        resolve(status === 0);
      });
    });
  }
}
