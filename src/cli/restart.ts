import type { Command } from "commander";
import type { ServerOptions } from "../maintain/command";
import { answer, withAwsOptions } from "./operating";

const EXAMPLES = `
Asks only AWS, and keeps the instance. Meanwhile the server counts against rollout.maxUnavailable.
Exits with 1 if too many others are down, or if the service does not come back.

Example:
  berth restart proxy a`;

export function registerRestart(program: Command): void {
  const command = program
    .command("restart")
    .description("drain a server, stop its service, read its secrets and start it again")
    .argument("<group>", "the group's name")
    .argument("<server>", "the server's name")
    .option("--force", "go on beyond the budget, and although the server does not step down")
    .option("--deployment <id>", "the start of its id, if several deployments have the name");
  withAwsOptions(command)
    .addHelpText("after", EXAMPLES)
    .action(async (group: string, server: string, options: ServerOptions) => {
      const { restart } = await import("../maintain/command.js");
      await answer((signal) => restart(group, server, options, signal), "\nInterrupted.");
    });
}
