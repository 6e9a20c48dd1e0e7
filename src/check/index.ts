import { type Finding, type Problem, type Rule, SEVERITIES } from "./finding";
import { asPlanJson } from "./plan/json";
import { Plan } from "./plan/plan";
import { Lifecycles } from "./plan/state";
import { RULES } from "./rules";

export { type Finding, isAtLeast, type Severity } from "./finding";

export interface CheckOptions {
  /** Raw state, as `terraform state pull` prints it. It tells which resources are create-first. */
  readonly state?: unknown;
}

/** Predicts what a plan, as `terraform show -json` prints it, will break. The gravest findings come first. */
export function checkPlan(json: unknown, { state }: CheckOptions = {}): Finding[] {
  const plan = new Plan(asPlanJson(json, "The plan"), state === undefined ? undefined : new Lifecycles(state));
  const findings = RULES.flatMap((rule) => Array.from(rule.check(plan), (problem) => findingOf(rule, problem)));
  const rank = ({ severity }: Finding): number => SEVERITIES.indexOf(severity);
  return findings.sort((a, b) => rank(a) - rank(b) || Number(a.address > b.address) - Number(a.address < b.address));
}

function findingOf(rule: Rule, { resource, related = [], severity, message, fix }: Problem): Finding {
  const others = new Set(related.flatMap((other) => other?.address ?? []));
  others.delete(resource.address);
  return {
    rule: rule.id,
    severity: severity ?? rule.severity,
    address: resource.address,
    related: [...others],
    message: message.trim(),
    fix,
  };
}
