import type { Plan } from "../terraform/plan/plan";
import type { Resource } from "../terraform/plan/resource";

/** From the gravest down. */
export const SEVERITIES = ["error", "warning", "note"] as const;

/** An error can fail the apply or breaks something, a warning may be meant, and a note is what the plan cannot decide. */
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  readonly rule: string;
  readonly severity: Severity;
  readonly address: string;
  /** The other resources that take part. */
  readonly related: readonly string[];
  /** What will happen, in which order, and what AWS will answer. */
  readonly message: string;
  /** One line of advice. Any further lines are HCL or commands to paste. */
  readonly fix: string;
}

/** A finding as a rule reports it. */
export interface RuleFinding extends Pick<Finding, "message" | "fix"> {
  readonly resource: Resource;
  readonly related?: readonly (Resource | undefined)[];
  /** @default the severity of the rule */
  readonly severity?: Severity;
}

export interface Rule {
  /** Stable, since people write it in their ignores. Also the name of its file and of its section in docs/check.md. */
  readonly id: string;
  /** The gravest that it reports. */
  readonly severity: Severity;
  readonly summary: string;
  check(plan: Plan): Iterable<RuleFinding>;
}

export function isAtLeast(severity: Severity, threshold: Severity): boolean {
  return SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(threshold);
}
