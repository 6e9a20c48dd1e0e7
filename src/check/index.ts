import type { Finding } from "./finding";
import { asPlanJson } from "./plan/json";
import { Plan } from "./plan/plan";
import { Lifecycles } from "./plan/state";
import { findingsIn } from "./run";

export { type Finding, isAtLeast, type Severity } from "./finding";

export interface CheckOptions {
  /** Raw state, as `terraform state pull` prints it. It tells which resources are create-first. */
  readonly state?: unknown;
}

/** Predicts what a plan, as `terraform show -json` prints it, will break. The gravest findings come first. */
export function checkPlan(json: unknown, { state }: CheckOptions = {}): Finding[] {
  return findingsIn(new Plan(asPlanJson(json, "The plan"), state === undefined ? undefined : new Lifecycles(state)));
}
