import type { Command } from "commander";
import type { GenerateOptions, GenerateResult } from "../generate";

const EXAMPLES = `
Files of your own in the folder are left alone. With --check, exits with 1 if the module is not current.

Examples:
  berth generate berth.yaml --out modules/proxy
  berth generate berth.yaml --out modules/proxy --check`;

export function registerGenerate(program: Command): void {
  program
    .command("generate")
    .description("write a Terraform module from a spec")
    .argument("<spec>", "the spec, in YAML or JSON")
    .requiredOption("-o, --out <dir>", "the module's folder")
    .option("--check", "write nothing, and report whether the folder is current")
    .option("--force", "overwrite files that were edited by hand")
    .option("--allow-destroy", "let the module drop interfaces, Elastic IPs or volumes, or replace volumes")
    .addHelpText("after", EXAMPLES)
    .action(async (spec: string, options: GenerateOptions) => {
      const { generateModule } = await import("../generate/index.js");
      const result = generateModule(spec, options);
      console.log(
        [
          outcome(result, options),
          ...consequences(result),
          ...turns(result),
          ...listed("That is for a change of:", result.causes),
          ...listed("Applying this change makes one in place, on each server in turn:", result.inPlace),
          ...losses(result),
          ...result.notices,
        ].join("\n"),
      );
      if (options.check && result.changed.length > 0) process.exitCode = 1;
    });
}

function outcome({ changed }: GenerateResult, { out, check }: GenerateOptions): string {
  if (changed.length === 0) return `${out} is current.`;
  if (!check) return `Wrote ${out} (${changed.length} ${changed.length === 1 ? "file" : "files"} changed).`;
  return `${out} is not current. These files differ:\n  ${changed.join("\n  ")}\nRun the same command without --check.`;
}

function consequences({ replaced, rollsOnApply }: GenerateResult): string[] {
  if (replaced.length === 0) return [];
  const wayOn = rollsOnApply ? "" : " A plain apply will refuse to take down so many at once: use berth roll.";
  return [`Applying this change will replace or restart these servers: ${replaced.join(", ")}.${wayOn}`];
}

function turns({ awaitingTurn }: GenerateResult): string[] {
  return awaitingTurn.length > 0
    ? [`These servers take the change at their next turn: ${awaitingTurn.join(", ")}.`]
    : [];
}

function listed(heading: string, parts: readonly string[]): string[] {
  return parts.length > 0 ? [[heading, ...parts].join("\n  ")] : [];
}

function losses({ replacedInterfaces, replacedVolumes, destroyed, protects }: GenerateResult): string[] {
  return [
    ...listed(
      "It replaces these interfaces, and their private and MAC addresses, unless they have the new values already:",
      replacedInterfaces,
    ),
    ...listed(
      "It destroys these for good:",
      destroyed.filter((part) => !replacedVolumes.includes(part)),
    ),
    ...listed(
      "It destroys these volumes for good and makes new ones, unless they have the new settings already, as when the account encrypted them:",
      replacedVolumes,
    ),
    ...(protects && destroyed.length > 0
      ? ["The plan refuses to destroy a volume or an Elastic IP until the spec has protect: false."]
      : []),
  ];
}
