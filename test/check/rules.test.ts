import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { recordingOf } from "./support/recordings";
import { RULE_IDS, runsOfRule } from "./support/runs";
import { assertFindings } from "./support/verdict";

const root = join(__dirname, "../..");

describe.each(RULE_IDS)("%s", (rule) => {
  const runs = runsOfRule(rule);

  test.each(runs.map((run) => [run.title, run] as const))("%s", (_, run) => {
    expect(() => assertFindings(run, recordingOf(run))).not.toThrow();
  });

  test("has a plan that fires it and one that does not", () => {
    const fires = runs.map(({ hasFix, case: it }) => !hasFix && (it.findsWithState ?? it.finds).length > 0);
    expect(new Set(fires)).toEqual(new Set([true, false]));
  });
});

test("each rule has a file, and a section in the docs", () => {
  const files = readdirSync(join(root, "src/check/rules")).map((file) => file.replace(/\.ts$/, ""));
  const sections = readFileSync(join(root, "docs/check.md"), "utf8").match(/(?<=^### )[a-z-]+$/gm);
  expect(files.filter((file) => file !== "index").sort()).toEqual([...RULE_IDS].sort());
  expect(sections).toEqual(RULE_IDS);
});
