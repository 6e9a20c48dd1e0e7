import { describe, expect, test } from "@jest/globals";
import type { FakeGroup, FakeServer } from "../../status/inventory";
import { ask } from "./ask";

// Beside this deployment stands a twin: the same group and server names, and other interfaces.

const PROVEN = { "berth:state:proven": "true" };
const scaled = (name: string, to: number) => `SetDesiredCapacity AutoScalingGroupName=${name} DesiredCapacity=${to}`;

const a = (old: Partial<FakeGroup> = {}, tags = {}): FakeServer => ({
  instances: [
    { id: "i-holder", group: "a-1" },
    { id: "i-self", group: "a-2", lifecycle: "Pending:Wait", ageSeconds: 60 },
  ],
  groups: [
    { name: "a-1", ...old },
    { name: "a-2", tags: { "berth:state:claim": "i-self 7", ...tags } },
  ],
});
const B: FakeServer = { instances: [{ id: "i-b", group: "b-1", report: { state: "ready" } }] };
const DECIDE = "LEASE[value]='i-self 7'; decide";

describe.each<[string, Partial<FakeServer>]>([
  ["in another VPC", { deployment: "theirs", vpc: "vpc-2" }],
  ["in the same VPC", { deployment: "theirs" }],
  ["without an id", { deployment: null }],
])("a twin %s", (_, where) => {
  const twin = (name: string, group: Partial<FakeGroup> = {}): FakeServer => ({
    ...where,
    name,
    instances: group.desired === 0 ? [] : [{ id: `i-twin-${name}`, group: `twin-${name}`, report: { state: "ready" } }],
    groups: [{ name: `twin-${name}`, tags: PROVEN, template: "lt-a", ...group }],
  });

  test("is not fenced, even if it has the same launch template", async () => {
    expect((await ask({ twin: twin("a"), a: a() }, "fence")).lines).toEqual([scaled("a-1", 0)]);
  });

  test("keeps an interface that it has been given, even as it leaves", async () => {
    const leaving = { ...twin("a"), instances: [{ id: "i-twin-a", group: "twin-a", lifecycle: "Terminating:Wait" }] };
    for (const holder of [twin("a"), leaving]) {
      const answer = await ask({ twin: holder, a: { ...a(), interfaceHolder: "i-twin-a" } }, "fence");
      expect(answer).toEqual({ passed: false, lines: [], log: expect.stringContaining("which is not a predecessor") });
    }
  });

  test("is not restored by a rollback, and does not stand in for one", async () => {
    const failed = a({ desired: 0, tags: PROVEN }, { "berth:rollback": "true", "berth:state:proven": "false" });
    for (const other of [twin("a"), twin("a", { desired: 0, tags: { ...PROVEN, "berth:state:revived": "2026" } })]) {
      const { lines } = await ask({ a: failed, twin: other }, "abandon_launch");
      expect(lines.slice(0, -1)).toEqual([scaled("a-1", 1), scaled("a-2", 0)]);
    }
  });

  test("neither uses up the budget nor fills it", async () => {
    const down = { groups: [{ name: "b-1" }] };
    expect((await ask({ a: a(), b: B, twin: twin("b", { desired: 0 }) }, DECIDE)).passed).toBe(true);
    expect((await ask({ a: a(), twin: twin("d", { desired: 0 }) }, DECIDE)).passed).toBe(true);
    expect((await ask({ a: a(), b: down, twin: twin("b") }, DECIDE)).passed).toBe(false);
  });

  test("is no peer", async () => {
    expect((await ask({ a: a(), b: B, twin: twin("b") }, "echo ${FLEET[enis]}")).lines).toEqual(["eni-a eni-b"]);
  });

  test("cannot waive the ready check", async () => {
    const waiving = twin("b", { tags: { "berth:state:ignore-ready": "9999999999" } });
    expect((await ask({ a: a(), twin: waiving }, "is_ready_check_enforced")).passed).toBe(true);
  });
});

test("a generation with this deployment's id is fenced, whatever its launch template", async () => {
  expect((await ask({ a: a({ template: "lt-replaced" }) }, "fence")).lines).toEqual([scaled("a-1", 0)]);
});
