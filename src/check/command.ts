import { UserError } from "../errors";
import { markedGroupsIn } from "../terraform/owners/found-marker";
import { Plan } from "../terraform/plan/plan";
import { upgradeStepFor } from "../terraform/upgrade";
import { isAtLeast, type Severity } from "./finding";
import { FORMATS } from "./formats";
import type { PlanReport } from "./formats/report";
import { applyIgnores, type Ignore, readIgnores, unusedIgnores } from "./ignores";
import { STANDARD_INPUT } from "./input/bytes";
import { type LoadedPlan, loadPlans, type LoadOptions, loadState } from "./input/load";
import { findingsIn } from "./run";
import { Sources } from "./sources";
import { uncheckedIn } from "./unchecked";

export interface CommandOptions extends LoadOptions {
  readonly format: keyof typeof FORMATS;
  readonly failOn: Severity | "never";
  readonly state?: string;
  /** Where docs/check.md can be read. */
  readonly docs?: string;
  readonly ignore?: readonly string[];
  readonly ignoreFile?: readonly string[];
}

const SHIPPED_DOCS = "node_modules/cdktf-berth/docs/check.md";

export async function check(
  plans: string | readonly string[],
  options: CommandOptions,
): Promise<{ output: string; passed: boolean; notice?: string }> {
  const { format, failOn, state, ignore = [], ignoreFile = [], docs = SHIPPED_DOCS } = options;
  const files = [plans].flat();
  if ([...files, state, ...ignoreFile].filter((it) => it === STANDARD_INPUT).length > 1) {
    throw new UserError("Only one input can come from standard input. Give the others as files.");
  }
  const ignores = await readIgnores(ignore, ignoreFile);
  const lifecycles = state === undefined ? undefined : await loadState(state);

  const reports: PlanReport[] = [];
  const outdated: string[] = [];
  for (const file of files) {
    for (const loaded of await loadPlans(file, options)) {
      const plan = new Plan(loaded.json, loaded.lifecycles ?? lifecycles);
      reports.push(reportOn(plan, loaded, ignores));
      outdated.push(...markedGroupsIn(plan).flatMap(({ isOutdated, marker }) => (isOutdated ? marker.group : [])));
    }
    if (lifecycles && reports.length > 1) {
      throw new UserError(
        "--state belongs to one plan. Check each with its own, or give saved plans, which hold theirs.",
      );
    }
  }
  const unused = unusedIgnores(
    ignores,
    reports.flatMap(({ ignored }) => ignored),
  );
  const findings = reports.flatMap((report) => report.findings);
  return {
    output: FORMATS[format]({ plans: reports, unusedIgnores: unused, docs }),
    passed: failOn === "never" || !findings.some(({ severity }) => isAtLeast(severity, failOn)),
    notice: outdated.length > 0 ? upgradeStepFor(outdated) : undefined,
  };
}

function reportOn(plan: Plan, loaded: LoadedPlan, ignores: readonly Ignore[]): PlanReport {
  const findings = findingsIn(plan);
  const sources = new Sources(plan.json.configuration?.root_module, loaded.dir, loaded.file);
  return {
    ...applyIgnores(findings, ignores),
    name: loaded.name,
    unchecked: uncheckedIn(plan, findings),
    changes: plan.resources.filter((it) => it.isWritten || it.destroys).length,
    locate: (address) => sources.locate(address),
  };
}
