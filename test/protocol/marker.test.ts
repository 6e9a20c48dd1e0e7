import { describe, expect, test } from "@jest/globals";
import { checkPlan } from "../../src/check";
import { readMarker } from "../../src/protocol";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { groupOf, instance, marker } from "../terraform/plans";

const outagesIn = (...changes: ChangeJson[]) =>
  checkPlan({ format_version: "1.2", resource_changes: changes })
    .filter(({ rule }) => rule === "group-outage")
    .map(({ severity }) => severity);
const replacing = (count: number) => ["a", "b", "c"].slice(0, count).map((name) => instance(name, "replace"));

describe.each<[string | number | undefined, number]>([
  ["1", 1],
  ["2", 2],
  [2, 2],
  ["all", 3],
  [undefined, 1],
])("in a group of three, max_unavailable = %j is %d", (max_unavailable, budget) => {
  test("to berth roll", () => expect(groupOf(marker({ max_unavailable })).maxUnavailable).toBe(budget));

  test.each([1, 2, 3])("to berth check, with %d down", (down) => {
    expect(outagesIn(marker({ max_unavailable }), ...replacing(down)).includes("warning")).toBe(down > budget);
  });
});

test("berth check notes an outage that allow_all_at_once accepts", () => {
  expect(outagesIn(marker({ max_unavailable: "all" }), ...replacing(2))).toEqual(["note"]);
  expect(outagesIn(marker({ max_unavailable: "all" }), ...replacing(1))).toEqual([]);
  expect(outagesIn(marker({ max_unavailable: "3" }), ...replacing(3))).toEqual([]);
});

test("berth check gives each of two groups with one name its own budget", () => {
  const west = { module_address: "module.west" };
  expect(outagesIn(marker(), instance("a", "replace"), marker({}, west), instance("a", "replace", west))).toEqual([]);
});

test.each([null, "2026-01-01T00:00:00Z", [], { group: "proxy" }, { strategy: "create_first", servers: {} }])(
  "%j is no marker",
  (input) => expect(readMarker(input)).toBeUndefined(),
);

test.each([
  ["autoscaling", "create_first", "handover"],
  ["autoscaling", "destroy_first", "pinned-eth0"],
  ["instance", "destroy_first", "instance"],
])("a marker that says %s and %s has the lifecycle %s", (mode, strategy, lifecycle) =>
  expect(readMarker({ group: "proxy", mode, strategy, servers: {} })?.lifecycle).toBe(lifecycle),
);
