// In the plan of a .tf.json file, which is what CDKTF writes, an expression has its own text as a constant value.
import { expect, test } from "@jest/globals";
import { checkPlan } from "../../src/check";
import { recordingOf } from "./support/recordings";
import { RULE_IDS, runsOfRule } from "./support/runs";

function inJsonSyntax(plan: object): unknown {
  const withText = (_: string, value: { references?: string[] } | null) =>
    Array.isArray(value?.references) ? { constant_value: `\${${value.references[0]}}`, ...value } : value;
  return JSON.parse(JSON.stringify(plan, withText));
}

test.each(RULE_IDS)("the cases of %s give the same findings in JSON syntax", (rule) => {
  for (const { plan } of runsOfRule(rule).map(recordingOf)) {
    expect(checkPlan(inJsonSyntax(plan))).toEqual(checkPlan(plan));
  }
});
