import { RULES } from "../../../src/check/rules";
import { type Cases, type Run, runsOf } from "./case";

/** Each rule has its cases in a file of its own name. */
export function runsOfRule(rule: string): Run[] {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return runsOf(rule, (require(`../cases/${rule}`) as { cases: Cases }).cases);
}

export const RULE_IDS = RULES.map(({ id }) => id);
