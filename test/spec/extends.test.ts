import { expect, test } from "@jest/globals";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { renderModule } from "../../src";
import { parseSpec, readSpec } from "../../src/spec";
import { scratch } from "../support";

const BASE = `name: proxy
instanceType: t3.small
servers: [a, b, c]
tags: { Team: edge, Tier: front }
rollout: { maxUnavailable: 2, rollback: true }
ingress: [{ port: 80, cidr: 10.0.0.0/8 }]
start: { file: start.sh }
keyName: ops
`;
const FILES = { "base.yaml": BASE, "start.sh": "echo base\n", "prod/start.sh": "echo prod\n" };

/** The group of prod/berth.yaml, which extends the base and then has these lines. */
function groupOf(lines: string, files: Record<string, string> = {}) {
  const folder = scratch({ ...FILES, "prod/berth.yaml": `extends: ../base.yaml\n${lines}\n`, ...files });
  try {
    return parseSpec(readSpec(join(folder, "prod/berth.yaml")));
  } catch (error) {
    throw new Error((error as Error).message.replaceAll(`${folder}/`, ""), { cause: error });
  }
}

test("a spec that only extends gives the module of its base", () => {
  const folder = scratch({ ...FILES, "prod/berth.yaml": "extends: ../base.yaml" });
  expect(renderModule(join(folder, "prod/berth.yaml"))).toEqual(renderModule(join(folder, "base.yaml")));
});

test("maps merge key by key, lists and scalars replace, and null removes", () => {
  const { spec } = groupOf(`instanceType: m5.large
tags: { Tier: null, Stage: prod }
rollout: { maxUnavailable: 1 }
ingress: [{ port: 443, cidr: 10.0.0.0/8 }]
keyName: null
placementGroup: null`);

  expect(spec).toMatchObject({ instanceType: "m5.large", rollout: { maxUnavailable: 1, rollback: true } });
  expect(spec.tags).toEqual({ Team: "edge", Stage: "prod" });
  expect(spec.ingress.map(({ port }) => port)).toEqual([443]);
  expect(spec.keyName).toBeUndefined();
});

test.each([
  ["healthCheck:\n  # tcp: 81", "2:1: healthCheck"],
  ["key_name:", "2:1: key_name"],
  ["rollout:\n  max_unavailable: # 3", "3:3: rollout.max_unavailable"],
  ["servers:\n  c:", "3:3: servers.c"],
  ["tags: { Tier }", "2:9: tags.Tier"],
])("an empty value removes nothing from the base: %j", (lines, place) => {
  expect(() => groupOf(lines, { "base.yaml": `${BASE}healthCheck: { tcp: 80 }` })).toThrow(
    `prod/berth.yaml:${place}: This has no value. Write null to remove`,
  );
});

test.each(["keyName: ~", "key_name: NULL", "placementGroup: &none null\nkeyName: *none", "<<: { keyName: null }"])(
  "a null that is spelt out removes: %j",
  (lines) => expect(groupOf(lines).spec.keyName).toBeUndefined(),
);

test("a key may be spelt otherwise than in the base, and a name may not", () => {
  const { spec } = groupOf("instance_type: m5.large\nrollout: { max-unavailable: 1 }\ntags: { team: core }");
  expect(spec).toMatchObject({ instanceType: "m5.large", rollout: { maxUnavailable: 1 } });
  expect(spec.tags).toEqual({ Team: "edge", Tier: "front", team: "core" });
});

test.each([
  ["[a, b]", ["a", "b"]],
  ["{ c: null }", ["a", "b"]],
  ["{ b: { instanceType: m5.large }, d: {} }", ["a", "b", "c", "d"]],
])("servers: %s over a list gives %j", (servers, names) => {
  expect(groupOf(`servers: ${servers}`).servers.map(({ name }) => name)).toEqual(names);
});

test("a script's path starts at the file that names it, also two files away", () => {
  expect(groupOf("").scripts.start).toBe("echo base\n");
  expect(groupOf("start: { file: start.sh }").scripts.start).toBe("echo prod\n");
  const chain = { "base.yaml": "extends: root/root.yaml", "root/root.yaml": BASE, "root/start.sh": "echo root\n" };
  expect(groupOf("", chain).scripts.start).toBe("echo root\n");
});

test("each error points into the file that has the key", () => {
  const base = BASE.replace("rollback: true", "rollback: maybe").replace("keyName", "key_nam");
  const errors = () => groupOf("rollout:\n  maxUnavailable: many", { "base.yaml": base });
  expect(errors).toThrow(
    /^base.yaml:5:31: rollout.rollback: .*\nbase.yaml:8:1: key_nam: .*\nprod\/berth.yaml:3:3: rollout.max/,
  );
});

test.each([
  [
    "a name that is not there",
    "servers: { cc: null }",
    {},
    /berth.yaml:2:12: servers.cc: .* not there. Did you mean "c"/,
  ],
  ["a key in two spellings", "keyName: one\nkey_name: two", {}, /berth.yaml:3:1: key_name: This is keyName a second/],
  [
    "a missing file",
    "",
    { "base.yaml": "extends: gone.yaml" },
    /^base.yaml:1:1: extends: There is no file "gone.yaml"/,
  ],
  [
    "a check of another kind than the base's",
    "healthCheck: { http: 80 }",
    { "base.yaml": `${BASE}healthCheck: { tcp: 80 }` },
    /healthCheck: A check is of one kind.* set the other to null\.$/,
  ],
  ["a folder", "", { "base.yaml": "extends: .." }, /^base.yaml:1:1: extends: There is no file ".."/],
  ["several files", "", { "base.yaml": "extends: [one.yaml, two.yaml]" }, /Found a list. Name one spec file/],
  ["a base that is no map", "", { "base.yaml": "- a" }, /^base.yaml:1:1: Use a map of keys/],
  [
    "a cycle",
    "",
    { "base.yaml": "extends: prod/berth.yaml" },
    /cycle: prod\/berth.yaml extends base.yaml extends prod\/berth.yaml/,
  ],
])("%s is refused", (_, lines, files, message) => expect(() => groupOf(lines, files)).toThrow(message));

test("a cycle is found through a link", () => {
  const folder = scratch({ "berth.yaml": "extends: again/berth.yaml" });
  symlinkSync(".", join(folder, "again"));
  expect(() => readSpec(join(folder, "berth.yaml"))).toThrow("This makes a cycle");
});

test("outside a file, the key points to what TypeScript has", () => {
  const spec = { name: "g", instanceType: "t3.small", servers: ["a"], extends: "base.yaml" };
  expect(() => renderModule(spec)).toThrow("Only a spec file has this key");
});
