import { Command } from "commander";
import { packageVersion } from "../package";
import { registerAdopt } from "./adopt";
import { registerCheck } from "./check";
import { registerGenerate } from "./generate";
import { registerInit } from "./init";
import { registerMaintain } from "./maintain";
import { registerMoved } from "./moved";
import { registerRestart } from "./restart";
import { registerRoll } from "./roll";
import { registerStatus } from "./status";

const EXAMPLES = `
Examples:
  berth init proxy                              write a starter spec
  berth generate berth.yaml --out modules/proxy
  terraform show -json tfplan | berth check -

Exit codes: 0 fine, 1 the answer is no, 2 could not run.`;

/** Each command loads its own work when it runs, so that none pays for another's libraries. */
export function createProgram(): Command {
  const program = new Command("berth")
    .description("Groups of AWS servers whose network interfaces, addresses and disks outlive every instance.")
    .version(packageVersion())
    .addHelpText("after", EXAMPLES)
    .showHelpAfterError("Add --help for usage.")
    .exitOverride();
  registerInit(program);
  registerGenerate(program);
  registerCheck(program);
  registerStatus(program);
  registerRoll(program);
  registerMaintain(program);
  registerRestart(program);
  registerAdopt(program);
  registerMoved(program);
  return program;
}
