import { describe, expect, test } from "@jest/globals";
import { blockersOf } from "../../src/roll/budget";
import { leftoversOf } from "../../src/roll/leftovers";
import { requestFor } from "../../src/roll/one-by-one";
import { otherChanges, preview } from "../../src/roll/preview";
import { routeFor } from "../../src/roll/route";
import { type Step, stepsFor, type Wishes } from "../../src/roll/steps";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { type FakeInstance, type FakeServer, NOW, statusOf } from "../status/inventory";
import { type Action, CHAINED, groupOf, instance, marker, resource, scalingGroup } from "../terraform/plans";

const SERVERS = ["a", "b", "c"];
const DOWN = { instances: [] };
const alone = (name: string, more: Partial<FakeInstance> = {}): FakeServer => ({
  instances: [{ id: `i-${name}`, agent: "ready", ...more }],
});
const inGroup = (name: string, more: Partial<FakeInstance> = {}) => alone(name, { group: `${name}1`, ...more });
const running = (others: Record<string, FakeServer> = {}, make = alone) =>
  statusOf({ ...Object.fromEntries(SERVERS.map((name) => [name, make(name)])), ...others });
const brief = (steps: readonly Step[]) => steps.map(({ action, server }) => `${action} ${server}`).join(", ");

const instances = (action: Action, ...more: ChangeJson[]) =>
  groupOf(marker(), ...SERVERS.map((name) => instance(name, action, { after: { ami: "ami-2" } })), ...more);
const chain = (action: Action, ...more: ChangeJson[]) =>
  groupOf(marker(CHAINED), ...SERVERS.map((name) => scalingGroup(name, action)), ...more);

describe("the steps of a roll", () => {
  const marked = { tags: { "berth:state:recycle": "true" } };

  test.each<[string, Action, Record<string, FakeServer>, Wishes, string]>([
    ["nothing changed", "keep", {}, {}, ""],
    ["a new image", "replace", {}, {}, "update a, update b, update c"],
    ["a down server first", "replace", { c: DOWN }, {}, "mend c, update a, update b"],
    ["a down server, though nothing changed", "keep", { b: alone("b", { state: "stopped" }) }, {}, "mend b"],
    ["a doubtful server early", "replace", { b: alone("b", { agent: "healthy" }) }, {}, "update b, update a, update c"],
    ["--server", "replace", { c: DOWN }, { server: ["b"] }, "update b"],
    ["--recycle", "keep", {}, { recycle: true }, "recycle a, recycle b, recycle c"],
    ["an unfinished recycling, unasked", "keep", { c: alone("c", marked) }, {}, "recycle c"],
    ["an unfinished recycling, asked again", "keep", { c: alone("c", marked) }, { recycle: true }, "recycle c"],
  ])("%s", (_, action, others, wishes, expected) => {
    expect(brief(stepsFor(instances(action), running(others), wishes))).toBe(expected);
  });

  test("a server is added before the others are replaced, and removed after", () => {
    const group = groupOf(
      marker({ servers: { b: "b", c: "c", d: "d" } }),
      ...[instance("a", "delete"), instance("b", "replace"), instance("c"), instance("d", "create")],
    );
    expect(brief(stepsFor(group, running(), {}))).toBe("add d, update b, remove a");
  });

  test("a server that runs in a group that Terraform never recorded is replaced", () => {
    const status = running(
      { b: { ...inGroup("b", { group: "b2" }), groups: [{ name: "b1" }, { name: "b2" }] } },
      inGroup,
    );
    expect(stepsFor(chain("keep"), status, {})).toMatchObject([{ server: "b", action: "update", force: true }]);
    expect(leftoversOf(chain("keep"), status)).toEqual([{ server: "b", name: "b2" }]);
  });

  test("an unknown name lists the known ones", () => {
    expect(() => stepsFor(instances("keep"), running(), { server: ["x"] })).toThrow("Name one of: a, b, c.");
  });

  test("a switch of modes is sent through retired", () => {
    const group = chain("create", instance("a", "delete"));
    expect(() => stepsFor(group, running(), {})).toThrow("Move the servers to `retired`");
  });
});

describe("the budget", () => {
  const locked = { ...inGroup("b"), groups: [{ name: "b1", tags: { "berth:state:lock": String(NOW / 1000 + 9) } }] };
  const unready = alone("b", { agent: "healthy" });
  const due = (action: Step["action"]): Step[] => [{ server: "b", action, reason: "", force: false }];

  test.each<[string, Record<string, FakeServer>, number, Step[], string[]]>([
    ["spares one of a healthy group", {}, 1, [], []],
    ["counts a server that is down", { b: DOWN }, 1, [], ["b"]],
    ["counts a server that is starting", { b: alone("b", { agent: "starting", ageSeconds: 1 }) }, 1, [], ["b"]],
    ["counts a server that another roll is about to take", { b: locked }, 1, [], ["b"]],
    ["counts a replaced server that is outside its quorum", { b: unready }, 1, [], ["b"]],
    ["does not count one that has yet to be replaced", { b: unready }, 1, due("update"), []],
    ["does not count a retired server", { b: { retired: true } }, 1, [], []],
    ["does not count a server that has yet to be added", { b: DOWN }, 1, due("add"), []],
    ["always allows replacing a server that is down", { a: DOWN, b: DOWN }, 1, [], []],
    ["of two has room beside one", { b: DOWN }, 2, [], []],
    ["of two has no room beside two", { b: DOWN, c: DOWN }, 2, [], ["b", "c"]],
  ])("%s", (_, others, budget, remaining, blockers) => {
    expect(blockersOf("a", running(others), budget, remaining).map(({ name }) => name)).toEqual(blockers);
  });
});

describe("the route of a create-first group", () => {
  const deposed = scalingGroup("b", "delete", { deposed: "1" });
  const newInterface = (server: string) => resource("replace first", `aws_network_interface.${server}_main`);
  const ALL = "update a, update b, update c";

  test.each<[string, ChangeJson[], Record<string, FakeServer>, Wishes, Record<string, string>]>([
    ["is one apply", [], {}, {}, { chained: ALL }],
    ["mends the first server within that apply", [], { a: DOWN }, {}, { chained: "mend a, update b, update c" }],
    [
      "relaunches a later server that the first would wait for",
      [],
      { b: DOWN },
      {},
      { relaunched: "mend b", chained: "update b, update a, update c" },
    ],
    ["targets a --server at the head of the chain", [], {}, { server: ["a"] }, { oneByOne: "update a" }],
    [
      "relaunches a --server further down",
      [],
      {},
      { server: ["a", "c"] },
      { relaunched: "update c", oneByOne: "update a" },
    ],
    ["targets nothing beside a halted apply", [deposed], {}, { server: ["a"] }, { relaunched: "update a" }],
    ["replaces interfaces one server at a time", SERVERS.map(newInterface), {}, {}, { oneByOne: ALL }],
    ["does so too if only one of them changes beside an image", [newInterface("c")], {}, {}, { oneByOne: ALL }],
  ])("%s", (_, more, others, wishes, expected) => {
    const group = chain("replace first", ...more);
    const route = routeFor(group, stepsFor(group, running(others, inGroup), wishes));
    const taken = Object.entries(route).filter(([, steps]) => steps.length > 0);
    expect(Object.fromEntries(taken.map(([way, steps]) => [way, brief(steps)]))).toEqual(expected);
  });

  test("cannot add a server behind one that --server leaves out", () => {
    const group = groupOf(marker(CHAINED), scalingGroup("a", "replace first"), scalingGroup("b", "create"));
    const steps = stepsFor(group, statusOf({ a: inGroup("a") }), { server: ["b"] });
    expect(() => routeFor(group, steps)).toThrow("Terraform cannot add b without changing a too. Drop --server.");
  });
});

test("a targeted apply takes the server's dependents and new shared rules, but no removal", () => {
  const group = instances(
    "keep",
    resource("keep", "aws_volume_attachment.b_data"),
    resource("create", "aws_vpc_security_group_ingress_rule.tcp_443"),
    resource("delete", "aws_vpc_security_group_ingress_rule.tcp_80"),
    resource("update", "terraform_data.guard"),
  );
  expect(requestFor(group, "b", true)).toEqual({
    targets: [
      "module.proxy.aws_vpc_security_group_ingress_rule.tcp_443",
      "module.proxy.aws_instance.b",
      "module.proxy.aws_volume_attachment.b_data",
    ],
    replace: ["module.proxy.aws_instance.b"],
  });
});

test("the preview says what is done, and what is not", () => {
  const group = instances(
    "replace",
    resource("update", "aws_security_group.this"),
    resource("create", "aws_s3_bucket.logs", { module_address: undefined }),
  );
  const steps = stepsFor(group, running({ c: DOWN }), {});
  const agenda = { steps, route: routeFor(group, steps), others: otherChanges(group, steps), leftovers: [] };
  expect(preview(group, "eu-west-1", agenda).split("\n")).toEqual([
    "proxy in eu-west-1: instance mode, at most 1 of 3 down",
    "",
    "Servers:",
    "  c  mend    it has no instance",
    "  a  update  ami-1 -> ami-2",
    "  b  update  ami-1 -> ami-2",
    "",
    "Changes that take no server down:",
    "  update module.proxy.aws_security_group.this",
    "",
    "Outside the group, and not applied:",
    "  create aws_s3_bucket.logs",
  ]);
});
