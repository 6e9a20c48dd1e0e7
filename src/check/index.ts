import { Plan } from "../terraform/plan/plan";
import { State } from "../terraform/state";
import type { Finding } from "./finding";
import { findingsIn } from "./run";
import { asPlanJson } from "./validate-plan";

export { type Finding, isAtLeast, type Severity } from "./finding";

export interface CheckOptions {
  /** Raw state, as `terraform state pull` prints it. It tells which resources are create-first. */
  readonly state?: unknown;
}

/** Predicts what a plan, as `terraform show -json` prints it, will break. The gravest findings come first. */
export function checkPlan(json: unknown, { state }: CheckOptions = {}): Finding[] {
  return findingsIn(new Plan(asPlanJson(json, "The plan"), state === undefined ? undefined : new State(state)));
}
