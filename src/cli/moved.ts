import type { Command } from "commander";
import type { MovedOptions } from "../moved";

const EXAMPLES = `
Exits with 1, and writes nothing, if the module lacks a resource of the deployed group.

Examples:
  terraform -chdir=cdktf.out/stacks/prod state pull | berth moved modules/proxy --state -
  berth moved modules/proxy --state prod.tfstate --group proxy-eu --to module.proxy --out moved.tf.json`;

export function registerMoved(program: Command): void {
  program
    .command("moved")
    .description("write the moved blocks that take a deployed CDKTF group into a generated module")
    .argument("<module>", "the generated module's folder")
    .requiredOption("--state <file>", "the stack's state, from terraform state pull; - for standard input")
    .option("--group <name>", "the group, if the stack has several")
    .option("--to <address>", "the module call (default: module.<group>)")
    .option("-o, --out <file>", "a .tf or .tf.json file of the root module", "moved.tf")
    .addHelpText("after", EXAMPLES)
    .action(async (module: string, options: MovedOptions) => {
      const { writeMoved } = await import("../moved/index.js");
      const { moves, lost, added, to } = await writeMoved(module, options);
      const say = (heading: string, addresses: readonly string[]): void => {
        if (addresses.length > 0) console.log([heading, ...addresses].join("\n  "));
      };
      say("The module lacks these, so the move would destroy them:", lost);
      say("These are not in the stack, so the move creates them:", added);
      if (lost.length > 0) {
        console.log("Nothing was written. Generate the module from the same props as the deployed construct.");
        process.exitCode = 1;
      } else {
        console.log(`Wrote ${options.out}: ${moves.length} resources move to ${to}. Apply only if the plan is empty.`);
      }
    });
}
