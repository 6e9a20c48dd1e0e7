import type { Command } from "commander";
import type { AdoptOptions } from "../adopt";
import { repeatable } from "./operating";

const EXAMPLES = `
Only reads from AWS. A server is named after its Name tag, unless it is given as NAME=ID.

Examples:
  berth adopt --name licence i-0123456789abcdef0
  berth adopt --name store a=i-0123456789abcdef0 b=i-0fedcba9876543210 --out infra/store
  berth adopt --name proxy --tag Role=proxy --tag Environment=prod`;

export function registerAdopt(program: Command): void {
  program
    .command("adopt")
    .description("write a spec, a root module and import blocks for running instances")
    .argument("[instances...]", "instance ids, each as ID or NAME=ID")
    .requiredOption("--name <name>", "the new group's name")
    .option("--tag <key=value>", "take the instances with this tag (repeatable)", repeatable)
    .option("-o, --out <dir>", "the root module's folder (default: the group's name)")
    .option("--region <region>", "(default: the environment's)")
    .option("--profile <profile>", "(default: the standard credential chain)")
    .addHelpText("after", EXAMPLES)
    .action(async (instances: string[], options: AdoptOptions) => {
      const { adopt } = await import("../adopt/index.js");
      process.stdout.write(await adopt(instances, options));
    });
}
