import path from "node:path";
import { pathToFileURL } from "node:url";
import type { Lab } from "../lab";
import type { Running } from "../lab/process";

const CLI = ["--import", pathToFileURL(require.resolve("tsx")).href, path.join(__dirname, "../../src/cli/main.ts")];

/** Starts `berth` from its sources, in a root module of the lab. */
export function spawnBerth(lab: Lab, cwd: string, args: readonly string[]): Running {
  return lab.spawn(process.execPath, [...CLI, ...args], { cwd, env: { TERRAFORM_BINARY_NAME: lab.tools.terraform } });
}
