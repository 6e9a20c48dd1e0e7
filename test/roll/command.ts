import path from "node:path";
import type { Lab } from "../lab";
import type { Running } from "../lab/process";

const CLI = path.join(__dirname, "../../dist/cli/main.js");

/** Starts the built command, in a root module of the lab. */
export function spawnBerth(lab: Lab, cwd: string, args: readonly string[], env: NodeJS.ProcessEnv = {}): Running {
  return lab.spawn(process.execPath, [CLI, ...args], {
    cwd,
    env: { ...env, TERRAFORM_BINARY_NAME: lab.tools.terraform },
  });
}
