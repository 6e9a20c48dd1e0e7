import { UserError } from "../errors";
import { Plan } from "../terraform/plan/plan";
import { isAtLeast, type Severity } from "./finding";
import { FORMATS } from "./formats";
import { applyIgnores, readIgnores } from "./ignores";
import { STANDARD_INPUT } from "./input/bytes";
import { loadPlan, type LoadOptions, loadState } from "./input/load";
import { findingsIn } from "./run";
import { Sources } from "./sources";

export interface CommandOptions extends LoadOptions {
  readonly format: keyof typeof FORMATS;
  readonly failOn: Severity | "never";
  readonly state?: string;
  readonly ignore?: readonly string[];
  readonly ignoreFile?: readonly string[];
}

export async function check(file: string, options: CommandOptions): Promise<{ output: string; passed: boolean }> {
  const { format, failOn, state, ignore = [], ignoreFile = [] } = options;
  if ([file, state, ...ignoreFile].filter((it) => it === STANDARD_INPUT).length > 1) {
    throw new UserError("Only one input can come from standard input. Give the others as files.");
  }
  const ignores = await readIgnores(ignore, ignoreFile);
  const lifecycles = state === undefined ? undefined : await loadState(state);
  const loaded = await loadPlan(file, options);
  const plan = new Plan(loaded.json, loaded.lifecycles ?? lifecycles);

  const { findings, ignored } = applyIgnores(findingsIn(plan), ignores);
  const changes = plan.resources.filter((it) => it.isWritten || it.destroys).length;
  const sources = new Sources(plan.json.configuration?.root_module, loaded.dir, file);
  return {
    output: FORMATS[format]({ findings, ignored, changes, locate: (address) => sources.locate(address) }),
    passed: failOn === "never" || !findings.some(({ severity }) => isAtLeast(severity, failOn)),
  };
}
