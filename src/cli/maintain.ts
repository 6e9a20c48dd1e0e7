import type { Command } from "commander";
import type { MaintainOptions } from "../maintain/command";
import { answer, withAwsOptions } from "./operating";

const EXAMPLES = `
Asks only AWS. A server in maintenance counts against rollout.maxUnavailable.
Exits with 1 if too many others are down, or if it is not fit to go back.

Examples:
  berth maintain proxy a          drain it, and hold off its watchdog
  berth maintain proxy a --end    put it back`;

export function registerMaintain(program: Command): void {
  const command = program
    .command("maintain")
    .description("take a server out of its load balancer to work on it, or put it back")
    .argument("<group>", "the group's name")
    .argument("<server>", "the server's name")
    .option("--end", "put the server back")
    .option("--force", "go on beyond the budget; with --end, although the server is not healthy")
    .option("--deployment <id>", "the start of its id, if several deployments have the name");
  withAwsOptions(command)
    .addHelpText("after", EXAMPLES)
    .action(async (group: string, server: string, options: MaintainOptions) => {
      const { maintain } = await import("../maintain/command.js");
      await answer((signal) => maintain(group, server, options, signal), "\nInterrupted.");
    });
}
