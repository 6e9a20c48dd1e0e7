// Runs after tsc. Writes cdktn/: the same library, importing CDK Terrain.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

const CDKTF_IMPORT = /(?<=(?:require\(|import\(|from )"@?)cdktf(?=["/])/g;
// These are large, and the same for both.
const BUNDLES = ["template.js", join("spec", "syntax.js")];

rmSync("cdktn", { recursive: true, force: true });
for (const path of readdirSync("dist", { recursive: true })) {
  if (!/\.(js|ts|json)$/.test(path) || dirname(path) === "cli") continue;
  mkdirSync(join("cdktn", dirname(path)), { recursive: true });
  const text = BUNDLES.includes(path)
    ? `module.exports = require(${JSON.stringify(relative(join("cdktn", dirname(path)), join("dist", path)))});\n`
    : readFileSync(join("dist", path), "utf8").replace(CDKTF_IMPORT, "cdktn");
  writeFileSync(join("cdktn", path), text);
}
