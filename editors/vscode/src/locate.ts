/** Finding the server. The workspace is never searched, so opening a repository runs none of its programs. */

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";

export type Located = { path: string; source: string } | { problem: string };

const PROGRAM = process.platform === "win32" ? "backstory.exe" : "backstory";

/** The setting, else `PATH`, else where pipx and uv put commands, which a desktop session's `PATH` often lacks. */
export function locateServer(setting: string): Located {
  if (setting) {
    const path = setting.replace(/^~(?=[/\\])/, () => homedir());
    return isProgram(path)
      ? { path, source: "the backstory.serverPath setting" }
      : { problem: `backstory.serverPath is ${setting}, which is not the absolute path of a program. Correct it or clear it.` };
  }
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter).map((folder) => ({ folder, source: "PATH" })),
    { folder: join(homedir(), ".local", "bin"), source: "~/.local/bin" },
  ];
  return (
    folders.map(({ folder, source }) => ({ path: join(folder, PROGRAM), source })).find(({ path }) => isProgram(path)) ?? {
      problem:
        "The backstory command is not on PATH or in ~/.local/bin. " +
        "Run `pipx install .` in a clone of Backstory, or set backstory.serverPath.",
    }
  );
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return isAbsolute(path) && statSync(path).isFile();
  } catch {
    return false;
  }
}
