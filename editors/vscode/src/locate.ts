/** Finding programs. The workspace is never searched, so opening a repository runs none of its own. */

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";

export type Located = { path: string; source: string } | { problem: string; canInstall: boolean };

/** The setting, else the user's own command, else the copy that the extension installed. */
export function locateServer(setting: string, installed: string | undefined): Located {
  if (setting) {
    const path = setting.replace(/^~(?=[/\\])/, () => homedir());
    const problem = `backstory.serverPath is ${setting}, which is not the absolute path of a program. Correct it or clear it.`;
    return isProgram(path) ? { path, source: "the backstory.serverPath setting" } : { problem, canInstall: false };
  }
  const own = findProgram("backstory");
  if (own) {
    return { path: own, source: "PATH or ~/.local/bin" };
  }
  if (installed && isProgram(installed)) {
    return { path: installed, source: "the extension's storage" };
  }
  return {
    problem: "This version's server is not installed. Install it in a private environment? Its libraries are downloaded.",
    canInstall: true,
  };
}

/** On `PATH`, else where pipx and uv put commands, which a desktop session's `PATH` often lacks. */
export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  return folders.map((folder) => join(folder, executable(name))).find(isProgram);
}

export function programIn(environment: string, name: string): string {
  return join(environment, process.platform === "win32" ? "Scripts" : "bin", executable(name));
}

function executable(name: string): string {
  return process.platform === "win32" ? `${name}.exe` : name;
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return isAbsolute(path) && statSync(path).isFile();
  } catch {
    return false;
  }
}
