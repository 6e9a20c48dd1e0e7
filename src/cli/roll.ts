import type { Command } from "commander";
import type { RollOptions } from "../roll/command";
import { answer, repeatable, withOperatingOptions } from "./operating";

const EXAMPLES = `
Run it where you run terraform apply or cdktf deploy. After a failure or an interruption, run it again.
Exits with 1 when the roll halts.

Examples:
  berth roll --var-file prod.tfvars --dry-run
  berth roll --var ami_id=ami-0123456789abcdef0 --server a     try one server first
  berth roll proxy --stack production --recycle --yes`;

export function registerRoll(program: Command): void {
  const command = program
    .command("roll")
    .description("bring a group to its configuration, one server at a time")
    .argument("[group]", "the group's name or module address, if there are several")
    .option("--server <name>", "roll only this server (repeatable)", repeatable)
    .option("--recycle", "replace servers even if nothing changed")
    .option("--ignore-ready", "take servers down although others fail readyCheck")
    .option("--trust-unknown", "count a server as up if neither its console nor a load balancer can say")
    .option("--allow-destroy", "let the roll delete the interfaces, Elastic IPs and volumes that it lists")
    .option("--dry-run", "show what would be done, and exit with 1 if the roll would halt")
    .option("-y, --yes", "do not ask");
  withOperatingOptions(command)
    .addHelpText("after", EXAMPLES)
    .action(async (group: string | undefined, options: RollOptions) => {
      const { roll } = await import("../roll/command.js");
      await answer((signal) => roll(group, options, signal));
    });
}
