import { join } from "node:path";
import type { Lab, Result } from "../lab";

const MAIN = [join(__dirname, "../../dist/cli/main.js")];

/** Runs the command against a lab. */
export function berthIn(lab: Lab, cwd: string, ...args: string[]): Promise<Result> {
  const env = { TERRAFORM_BINARY_NAME: lab.tools.terraform };
  return lab.spawn(process.execPath, [...MAIN, ...args], { cwd, env, timeoutMs: 600_000 }).done;
}
