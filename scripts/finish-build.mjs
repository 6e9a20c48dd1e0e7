// Runs after tsc. Writes cdktn/: the same library, importing CDK Terrain.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const CDKTF_IMPORT = /(?<=(?:require\(|import\(|from )"@?)cdktf(?=["/])/g;

rmSync("cdktn", { recursive: true, force: true });
for (const path of readdirSync("dist", { recursive: true })) {
  if (!/\.(js|ts|json)$/.test(path) || dirname(path) === "cli") continue;
  mkdirSync(join("cdktn", dirname(path)), { recursive: true });
  writeFileSync(join("cdktn", path), readFileSync(join("dist", path), "utf8").replace(CDKTF_IMPORT, "cdktn"));
}
