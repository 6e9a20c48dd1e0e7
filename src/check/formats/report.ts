import { type Finding, SEVERITIES } from "../finding";
import type { IgnoredFinding } from "../ignores";
import type { Place } from "../sources";
import { count } from "../wording";

export interface Report {
  readonly findings: readonly Finding[];
  readonly ignored: readonly IgnoredFinding[];
  /** How many objects the plan creates, updates or destroys. */
  readonly changes: number;
  locate(address: string): Place;
}

/** Such as "1 error, 2 notes in 14 changes." */
export function summaryOf({ findings, ignored, changes }: Report): string {
  const counts = SEVERITIES.flatMap((severity) => {
    const amount = findings.filter((finding) => finding.severity === severity).length;
    return amount > 0 ? [count(amount, severity)] : [];
  });
  const accepted = ignored.length > 0 ? ` ${ignored.length} ignored.` : "";
  return `${counts.join(", ") || "No findings"} in ${count(changes, "change")}.${accepted}`;
}
