/**
 * Records the plans that the rules of `berth check` are tested on, from real Terraform in the lab. It then applies each
 * plan, and compares both the findings and the apply with what the case expects.
 *
 *   npx tsx scripts/record-plans.ts                 the cases that are new or have changed
 *   npx tsx scripts/record-plans.ts --all [RULE...] every case, or every case of these rules
 *   --tools tofu|oldest                             compare with other programs, and store nothing
 *   --no-apply                                      stop at the plans
 */
import { parseArgs } from "node:util";
import { messageOf } from "../src/errors";
import { findRecording, saveRecording } from "../test/check/support/recordings";
import { RULE_IDS, runsOfRule } from "../test/check/support/runs";
import { type Trial, tryRuns } from "../test/check/support/trial";
import { assertFindings, assertOutcome } from "../test/check/support/verdict";
import { Lab } from "../test/lab";
import type { ToolSet } from "./tools";

/** moto slows down as it fills. */
const RUNS_IN_A_LAB = 40;

const { values: options, positionals } = parseArgs({
  options: { all: { type: "boolean" }, tools: { type: "string" }, "no-apply": { type: "boolean" } },
  allowPositionals: true,
});

function report({ run, outcome, ...recording }: Trial): void {
  try {
    if (outcome) assertOutcome(run, outcome);
    assertFindings(run, recording);
    console.log(`ok      ${run.rule}: ${run.title}`);
  } catch (error) {
    console.log(`FAILED  ${run.rule}: ${run.title}\n${messageOf(error)}`);
    process.exitCode = 1;
  }
}

async function main(): Promise<void> {
  const runs = (positionals.length > 0 ? positionals : RULE_IDS).flatMap(runsOfRule);
  const due = runs.filter((run) => options.all || options.tools || !findRecording(run));
  while (due.length > 0) {
    const lab = await Lab.start({ tools: options.tools as ToolSet | undefined });
    try {
      for (const trial of await tryRuns(lab, due.splice(0, RUNS_IN_A_LAB), { apply: !options["no-apply"] })) {
        if (!options.tools) saveRecording(trial.run, trial, runs);
        report(trial);
      }
    } finally {
      await lab.stop();
    }
  }
}

void main();
