import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Lab, Result } from "../lab";

const MAIN = ["--import", pathToFileURL(require.resolve("tsx")).href, join(__dirname, "../../src/cli/main.ts")];

/** Runs the command against a lab. */
export function berthIn(lab: Lab, cwd: string, ...args: string[]): Promise<Result> {
  const env = { TERRAFORM_BINARY_NAME: lab.tools.terraform };
  return lab.spawn(process.execPath, [...MAIN, ...args], { cwd, env, timeoutMs: 600_000 }).done;
}
