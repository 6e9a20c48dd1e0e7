import type { Command } from "commander";
import type { StatusOptions } from "../status/command";
import { answer, withOperatingOptions } from "./operating";

const EXAMPLES = `
Asks only AWS, unless a Terraform flag is given: then it also plans, to tell which servers are stale.
Exits with 1 when a server is down, silent or in maintenance, or lacks part of its identity, or when none is ready.

Examples:
  berth status                          every group in the region
  berth status proxy --json
  berth status --dir . --var-file prod.tfvars`;

export function registerStatus(program: Command): void {
  const command = program
    .command("status")
    .description("show each server, and who holds its interfaces and volumes")
    .argument("[group]", "the group's name (default: all)")
    .option("--json", "print JSON");
  withOperatingOptions(command)
    .addHelpText("after", EXAMPLES)
    .action(async (group: string | undefined, options: StatusOptions) => {
      const { status } = await import("../status/command.js");
      await answer((signal) => status(group, options, signal));
    });
}
