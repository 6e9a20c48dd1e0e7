import { afterEach, describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { generateModule, renderModule, type Spec } from "../../src";
import { LAUNCH_INPUTS, type LaunchInput } from "../../src/protocol";
import { specSchema } from "../../src/spec/schema";
import { scratch } from "../support";
import { groupOf, instance, marker } from "../terraform/plans";
import { changesOf, patched, startsOf } from "./changes";
import { MADE_UP } from "./surroundings";

type Schema = z.core.JSONSchema.JSONSchema;

/** Each key that holds a plain value, with the values that it has in these specs. `*` stands for a name or a position. */
function* keysOf(schema: Schema, path: string[], left: unknown, right: unknown): Iterable<[string, unknown, unknown]> {
  const child = (value: unknown, key: string) => (value as Record<string, unknown> | undefined)?.[key];
  const nested = [schema, ...(schema.anyOf ?? [])].flatMap((option) => {
    const item = (option.items ?? option.additionalProperties) as Schema | undefined;
    return option.properties && !option.properties.file ? [option] : item?.properties ? [{ item }] : [];
  })[0] as (Schema & { item?: Schema }) | undefined;
  if (!nested) return yield [path.join("."), left, right];
  if (nested.item) {
    for (const name of new Set(["", ...Object.keys(left ?? {}), ...Object.keys(right ?? {})])) {
      yield* keysOf(nested.item, [...path, "*"], child(left, name), child(right, name));
    }
  }
  for (const [key, inner] of Object.entries(nested.properties ?? {})) {
    yield* keysOf(inner as Schema, [...path, key], child(left, key), child(right, key));
  }
}

const SCHEMA = z.toJSONSchema(specSchema, { io: "input" });
const KEYS = [...keysOf(SCHEMA, [], undefined, undefined)].map(([key]) => key);
const INPUTS = LAUNCH_INPUTS as Record<string, LaunchInput>;

// When this fails, add the key to changes.ts. plans.lab.test.ts then holds the forecast for it against a real plan.
test("every spec key is changed in a plan", () => {
  const changed = changesOf(MADE_UP).flatMap(({ from, patch, layouts: [layout] }) => {
    const start = startsOf(layout!, MADE_UP)[from];
    const keys = [...keysOf(SCHEMA, [], start, patched(start, patch))];
    return keys.filter(([, left, right]) => JSON.stringify(left) !== JSON.stringify(right)).map(([key]) => key);
  });
  // These two have the schema of another key.
  const twinOf = (key: string) => key.replace(/^retired/, "servers").replace(/^readyCheck/, "healthCheck");
  expect(KEYS).toEqual(expect.arrayContaining(["spot", "ingress.*.port", "servers.*.volumes.*.snapshotId"]));
  expect(KEYS.filter((key) => !changed.includes(twinOf(key)))).toEqual([]);
});

test.each(Object.values(INPUTS).filter(({ key, inUserData }) => key && !inUserData))(
  "the launch input $key is a spec key, with the spec's default",
  (input) => {
    const spec = specSchema.parse({ name: "g", instanceType: "t3.small", servers: ["a"] });
    const found = [...keysOf(SCHEMA, [], spec, undefined)].filter(([key]) => key === input.key);
    expect(found.map(([, value]) => value || undefined)).toEqual([input.default]);
  },
);

describe("one new launch input", () => {
  afterEach(() => void delete INPUTS.added);

  describe.each(["autoscaling", "instance"] as const)("in %s mode", (mode) => {
    const spec = { name: "g", mode, instanceType: "t3.small", servers: ["a"] } satisfies Spec;
    const changed = { ...spec, sessionManager: true };
    const forecast = () => {
      const out = scratch();
      generateModule(spec, { out });
      return generateModule(changed, { out }).replaced;
    };

    test("reaches the forecast", () => {
      expect(forecast()).toEqual([]);
      INPUTS.added = { key: "sessionManager", instance: "replace" };
      expect(forecast()).toEqual(["a"]);
    });

    test("reaches what Terraform watches", () => {
      INPUTS.added = { key: "sessionManager", instance: "replace" };
      const files = renderModule(changed);
      expect(files.get("main.tf")).toMatch(/machine += \{[^}]*added += true/);
      expect(files.get("server-a.tf")).toMatch(/(a_revision|triggers_replace) = substr\(sha256\([^=]*local\.machine/);
    });

    test("changes no module that leaves its key out", () => {
      const before = renderModule(spec);
      INPUTS.added = { key: "sessionManager", instance: "replace" };
      expect(renderModule(spec)).toEqual(before);
    });
  });

  test("reaches the reader of plans", () => {
    const disrupted = () => groupOf(marker(), instance("a", "update", { after: { ebs_optimized: true } })).disrupted;
    expect(disrupted()).toEqual([]);
    INPUTS.added = { key: "ebsOptimized", instance: "restart", restartsFor: ["ebs_optimized"] };
    expect(disrupted()).toEqual(["a"]);
  });
});
