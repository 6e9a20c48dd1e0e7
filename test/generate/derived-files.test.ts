import { expect, test } from "@jest/globals";
import Ajv from "ajv";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { derivedFiles } from "../../scripts/derived-files";
import { generateModule } from "../../src";
import { STARTERS } from "../../src/init/starters";
import { ROOT } from "../support";
import { EVERY_FEATURE } from "../support/every-feature";

// When one of these fails, run: npm run regenerate

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

test.each([...derivedFiles()].map(([path, content]) => ({ path, content })))(
  "$path is current",
  ({ path, content }) => {
    expect(read(path)).toBe(content);
  },
);

test.each(Object.keys(STARTERS))("modules-out/%s is current", (name) => {
  const out = join(ROOT, "modules-out", name);
  expect(generateModule(join(ROOT, "examples", `${name}.yaml`), { out, check: true }).changed).toEqual([]);
});

test("the JSON Schema accepts good specs and refuses a misspelt key", () => {
  const isValid = new Ajv().compile(JSON.parse(read("schema/spec.schema.json")));
  const examples = Object.keys(STARTERS).map((name) => parse(read(`examples/${name}.yaml`)));
  expect([...examples, ...Object.values(EVERY_FEATURE)].filter((spec) => !isValid(spec))).toEqual([]);
  expect(isValid({ ...examples[0], volums: {} })).toBe(false);
});
