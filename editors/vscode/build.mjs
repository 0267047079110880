import { createHash } from "node:crypto";
import { cp, readdir, readFile, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { build } from "esbuild";

// All that pip needs to install the server without a clone.
const SERVER = ["pyproject.toml", "constraints.txt", "README.md", "LICENSE", "server/backstory"];

await rm("dist", { recursive: true, force: true });
for (const path of SERVER) {
  const filter = (source) => basename(source) !== "__pycache__";
  await cp(join("../..", path), join("dist/server", path), { recursive: true, filter });
}
await cp("../../LICENSE", "dist/LICENSE");
await cp("node_modules/mermaid/dist/mermaid.min.js", "dist/mermaid.js");
for (const name of ["LICENSE", "THIRD_PARTY_NOTICES"]) {
  await cp(`node_modules/mermaid/${name}`, `dist/mermaid.${name}`, { recursive: true });
}

const digest = createHash("sha256");
const entries = await readdir("dist/server", { recursive: true, withFileTypes: true });
for (const file of entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name)).sort()) {
  digest.update(file).update(await readFile(file));
}

await build({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
  define: { SERVER_DIGEST: JSON.stringify(digest.digest("hex").slice(0, 12)) },
});
