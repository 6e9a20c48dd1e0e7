import type { Plan } from "../terraform/plan/plan";
import { type Finding, type RuleFinding, type Rule, SEVERITIES } from "./finding";
import { RULES } from "./rules";

/** Runs every rule. The gravest findings come first. */
export function findingsIn(plan: Plan): Finding[] {
  const findings = RULES.flatMap((rule) => Array.from(rule.check(plan), (problem) => findingOf(rule, problem)));
  const rank = ({ severity }: Finding): number => SEVERITIES.indexOf(severity);
  return findings.sort((a, b) => rank(a) - rank(b) || Number(a.address > b.address) - Number(a.address < b.address));
}

function findingOf(rule: Rule, { resource, related = [], severity, message, fix }: RuleFinding): Finding {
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
