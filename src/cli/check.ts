import { type Command, Option } from "commander";
import type { CommandOptions } from "../check/command";
import { repeatable } from "./operating";

const EXAMPLES = `
Needs no credentials. Exits with 1 when a finding is as grave as --fail-on.

Examples:
  berth check tfplan                    a plan saved with terraform plan -out=tfplan
  terraform show -json tfplan | berth check -
  terragrunt run --all -- show -json tfplan | berth check -
  berth check plan.json --state state.json --format markdown
  berth check tfplan --ignore 'identity-destroyed aws_eip.old no longer on any allow-list'`;

export function registerCheck(program: Command): void {
  program
    .command("check")
    .description("say what a Terraform plan will break, before the apply")
    .argument("<plan...>", "saved plans, the output of `terraform show -json`, or - for standard input")
    .addOption(choice("--format <format>", "how to print the findings", ["text", "json", "sarif", "markdown"]))
    .addOption(choice("--fail-on <severity>", "the mildest finding that fails", ["error", "warning", "note", "never"]))
    .option("--state <file>", "the output of `terraform state pull`, which shows what is create-first")
    .option("--ignore <entry>", "accept a finding: 'RULE ADDRESS REASON' (repeatable)", repeatable)
    .option("--ignore-file <file>", "a file of such entries, one a line (repeatable)", repeatable)
    .option("--docs <url>", "where findings link to their rules (default: docs/check.md in the installed package)")
    .option("--dir <folder>", "the root module (default: the plan's folder, else the current one)")
    .option("--terraform <program>", "terraform, tofu or a path, to read a saved plan (default: the one in use)")
    .addHelpText("after", EXAMPLES)
    .action(async (plans: string[], options: CommandOptions) => {
      const { check } = await import("../check/command.js");
      const { output, passed, notice } = await check(plans, options);
      process.stdout.write(output);
      if (notice) console.error(notice);
      if (!passed) process.exitCode = 1;
    });
}

/** The first choice is the default. */
function choice(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices).default(choices[0]);
}
