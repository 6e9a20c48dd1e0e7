import { describe, expect, test } from "@jest/globals";
import { ALL_SERVERS, TAG } from "../../src/protocol";
import { proposalFor } from "../../src/roll/proposal";
import { blockersOf, explainBlockers } from "../../src/takedown/budget";
import { leftoversOf } from "../../src/roll/unrecorded";
import { requestFor } from "../../src/roll/one-by-one";
import { preview } from "../../src/roll/preview";
import { orderFor } from "../../src/roll/order";
import { type Step, stepsFor, type Wishes } from "../../src/roll/steps";
import { launchesIn } from "../../src/roll/watch-apply";
import type { GroupStatus } from "../../src/status";
import type { GroupPlan } from "../../src/terraform";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { type FakeInstance, type FakeServer, NOW, statusOf } from "../status/inventory";
import { type Action, CHAINED, groupOf, instance, marker, resource, scalingGroup } from "../terraform/plans";

const SERVERS = ["a", "b", "c"];
const DOWN = { instances: [] };
const alone = (name: string, more: Partial<FakeInstance> = {}): FakeServer => ({
  instances: [{ id: `i-${name}`, agent: "ready", ...more }],
});
const inGroup = (name: string, more: Partial<FakeInstance> = {}) => alone(name, { group: `${name}1`, ...more });
const UNREADY = { report: { state: "healthy" } } as const;
const SICK = { report: { state: "unhealthy" } } as const;
const SILENT = { report: { state: "unhealthy", ageSeconds: 200 } } as const;
const running = (others: Record<string, FakeServer> = {}, make = alone) =>
  statusOf({ ...Object.fromEntries(SERVERS.map((name) => [name, make(name)])), ...others });
const brief = (steps: readonly Step[]) => steps.map(({ action, server }) => `${action} ${server}`).join(", ");

const instances = (action: Action, ...more: ChangeJson[]) =>
  groupOf(marker(), ...SERVERS.map((name) => instance(name, action, { after: { ami: "ami-2" } })), ...more);
const chain = (action: Action, ...more: ChangeJson[]) =>
  groupOf(marker(CHAINED), ...SERVERS.map((name) => scalingGroup(name, action)), ...more);

describe("the reason for a step names the volume that a server changes to", () => {
  const tags = (key: string) => ({ tags: { "berth:group": "proxy", "berth:server": "a", [key]: "data" } });
  const [USED, KEPT] = [tags("berth:volume"), tags(TAG.kept)];
  const setAside = resource("update", "aws_ebs_volume.a_data", { before: { id: "vol-1", ...USED }, after: KEPT });
  const other = "aws_ebs_volume.a_data_snap_1";
  const restored = resource("create", other, { after: { snapshot_id: "snap-1", ...USED } });
  const takenBack = resource("update", other, { before: { id: "vol-2", ...KEPT }, after: USED });

  test.each([
    ["a restore", restored, {}, "volume data becomes a new one from snap-1"],
    ["going back", takenBack, {}, "volume data becomes the kept vol-2"],
    [
      "the restore of a server that is down",
      restored,
      { a: DOWN },
      "it has no instance; volume data becomes a new one from snap-1",
    ],
  ])("%s", (_, volume, others, reason) => {
    const group = chain("replace first", setAside, volume);
    expect(stepsFor(group, running(others, inGroup), { server: ["a"] })).toMatchObject([{ reason }]);
  });
});

describe("what a roll deletes", () => {
  const ofC = (address: string, before: object) => resource("delete", address, { server: "c", before });
  const dropped = groupOf(
    marker({ servers: { a: "a", b: "b" } }),
    ...[instance("a"), instance("b"), instance("c", "delete")],
    ofC("aws_ebs_volume.c_data", { id: "vol-1", final_snapshot: true }),
    ofC("aws_eip.c_main", { public_ip: "192.0.2.1" }),
    ofC("aws_network_interface.c_main", { id: "eni-1", private_ip: "10.0.0.5" }),
    ofC("aws_route53_record.c_name", {}),
    resource("delete", "terraform_data.guard"),
  );

  test("is in the preview, and bookkeeping is not", () => {
    const text = preview(dropped, "us-east-1", proposalFor(dropped, running(), {}));
    expect(text.slice(text.indexOf("Deleted for good"))).toBe(`Deleted for good:
  volume vol-1, after a last snapshot (module.proxy.aws_ebs_volume.c_data)
  Elastic IP 192.0.2.1 (module.proxy.aws_eip.c_main)
  interface eni-1, with 10.0.0.5 (module.proxy.aws_network_interface.c_main)

Also deleted:
  module.proxy.aws_instance.c
  module.proxy.aws_route53_record.c_name`);
  });

  test("counts a volume that is replaced or was kept, and no interface that has a successor", () => {
    const group = instances(
      "keep",
      resource("replace", "aws_ebs_volume.a_data", { server: "a" }),
      resource("replace", "aws_network_interface.a_main", { server: "a" }),
      resource("delete", "aws_ebs_volume.b_data", { before: { tags: { [TAG.server]: "b", [TAG.kept]: "data" } } }),
    );
    const lossesOf = (wishes: Wishes) => proposalFor(group, running(), wishes).losses.map(({ name }) => name);
    expect(lossesOf({})).toEqual(["a_data", "b_data"]);
    expect(lossesOf({ server: ["c"] })).toEqual([]);
  });
});

describe("the steps of a roll", () => {
  const SHARED_CAUSE = { b: alone("b", SICK), c: alone("c", { agent: "failed" }) };
  const marked = { tags: { "berth:state:recycle": "true" } };

  test.each<[string, Action, Record<string, FakeServer>, Wishes, string]>([
    ["nothing changed", "keep", {}, {}, ""],
    ["a new image", "replace", {}, {}, "update a, update b, update c"],
    ["a down server first", "replace", { c: DOWN }, {}, "repair c, update a, update b"],
    ["a down server, though nothing changed", "keep", { b: alone("b", { state: "stopped" }) }, {}, "repair b"],
    ["a doubtful server early", "replace", { b: alone("b", { agent: "healthy" }) }, {}, "update b, update a, update c"],
    ["a silent server is not replaced for that", "keep", { b: alone("b", SILENT) }, {}, ""],
    ["an unready server is not replaced for that", "keep", { b: alone("b", UNREADY) }, {}, ""],
    [
      "an unready server, then a silent one",
      "replace",
      { b: alone("b", SILENT), c: alone("c", UNREADY) },
      {},
      "update c, update b, update a",
    ],
    ["one unhealthy server", "keep", { b: alone("b", SICK) }, {}, "repair b"],
    ["more unhealthy servers than the budget", "keep", SHARED_CAUSE, {}, ""],
    ["the same, and one without an instance", "keep", { ...SHARED_CAUSE, a: DOWN }, {}, "repair a"],
    ["the same, with a new image", "replace", SHARED_CAUSE, {}, "repair b, repair c, update a"],
    ["the same, with --recycle", "keep", SHARED_CAUSE, { recycle: true, server: ["c"] }, "repair c"],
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

  test("a server whose very first launch resigned is still new, and is not relaunched in a group that is gone", () => {
    const group = groupOf(
      marker(CHAINED),
      scalingGroup("a", "replace first"),
      scalingGroup("b"),
      scalingGroup("c", "create"),
    );
    const status = running({ c: { ...inGroup("c", { state: "terminated" }), groups: [] } }, inGroup);
    const steps = stepsFor(group, status, {});
    expect([brief(steps), orderFor(group, steps).relaunched]).toEqual(["add c, update a", []]);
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
  const REMOVAL: Step[] = [{ server: "a", action: "remove", reason: "", force: false }];
  const due = (action: Step["action"]): Step[] => [{ server: "b", action, reason: "", force: false }];

  test.each<[string, Record<string, FakeServer>, number, Step[], string[]]>([
    ["spares one of a healthy group", {}, 1, [], []],
    ["counts a server that is down", { b: DOWN }, 1, [], ["b"]],
    ["counts a server that is starting", { b: alone("b", { agent: "starting", ageSeconds: 1 }) }, 1, [], ["b"]],
    ["counts a server that another roll is about to take", { b: locked }, 1, [], ["b"]],
    ["counts a replaced server that is outside its quorum", { b: unready }, 1, [], ["b"]],
    ["counts one that has yet to be replaced", { b: unready }, 1, due("update"), ["b"]],
    ["of two has no room beside an unready server", { b: inGroup("b", UNREADY) }, 2, [], ["b"]],
    ["spares an unready server whose peers are ready", { a: alone("a", UNREADY) }, 1, [], []],
    ["does not spare it beside another", { a: alone("a", UNREADY), b: unready }, 2, [], ["b"]],
    ["lets a quorum form", { a: DOWN, b: unready, c: DOWN }, 1, [], []],
    ["counts a server that reports unhealthy", { b: inGroup("b", SICK) }, 1, due("repair"), ["b"]],
    ["always allows replacing one", { a: inGroup("a", SICK), b: DOWN, c: alone("c", UNREADY) }, 1, [], []],
    ["counts a silent server, also one that is due", { b: inGroup("b", SILENT) }, 1, due("update"), ["b"]],
    ["takes a silent server as one that serves", { a: inGroup("a", SILENT), b: DOWN }, 1, [], ["b"]],
    [
      "does not count a server of unknown health that is due",
      { b: alone("b", { agent: undefined }) },
      1,
      due("update"),
      [],
    ],
    ["keeps a server from being removed beside one that is down", { b: DOWN }, 1, REMOVAL, ["b"]],
    ["but not beside one that is unready", { b: unready }, 1, REMOVAL, ["b"]],
    ["does not count a retired server", { b: { retired: true } }, 1, [], []],
    ["does not count a server that has yet to be added", { b: DOWN }, 1, due("add"), []],
    ["always allows replacing a server that is down", { a: DOWN, b: DOWN }, 1, [], []],
    ["of two has room beside one", { b: DOWN }, 2, [], []],
    ["of two has no room beside two", { b: DOWN, c: DOWN }, 2, [], ["b", "c"]],
  ])("%s", (_, others, budget, remaining, blockers) => {
    expect(blockersOf("a", running(others), budget, remaining).map(({ name }) => name)).toEqual(blockers);
  });

  test("with --ignore-ready, counts only the servers that are down", () => {
    const blockers = (c: FakeServer) => blockersOf("a", running({ b: unready, c }), 1, [], true).map((it) => it.name);
    expect([blockers(alone("c", UNREADY)), blockers(DOWN)]).toEqual([[], ["c"]]);
  });

  test.each<[FakeServer, RegExp]>([
    [unready, /every other server has to be ready.*b is unready.*--ignore-ready/s],
    [inGroup("b", SILENT), /maxUnavailable is 1.*b is silent.*may still serve/s],
    [DOWN, /maxUnavailable is 1.*b is down.*--recycle --server b/s],
  ])("says how to go on (%#)", (b, message) => {
    expect(explainBlockers("a", blockersOf("a", running({ b }), 1, []), 1)).toMatch(message);
  });
});

describe("the order of a create-first group", () => {
  const deposed = scalingGroup("b", "delete", { deposed: "1" });
  const newInterface = (server: string) => resource("replace first", `aws_network_interface.${server}_main`);
  const ALL = "update a, update b, update c";

  test.each<[string, ChangeJson[], Record<string, FakeServer>, Wishes, Record<string, string>]>([
    ["is one apply", [], {}, {}, { chained: ALL }],
    ["repairs the first server within that apply", [], { a: DOWN }, {}, { chained: "repair a, update b, update c" }],
    [
      "relaunches a later server that the first would wait for",
      [],
      { b: DOWN },
      {},
      { relaunched: "repair b", chained: "update b, update a, update c" },
    ],
    [
      "relaunches an unready server first",
      [],
      { c: inGroup("c", UNREADY) },
      {},
      { relaunched: "update c", chained: "update c, update a, update b" },
    ],
    [
      "also with --ignore-ready",
      [],
      { c: inGroup("c", UNREADY) },
      { ignoreReady: true },
      { relaunched: "update c", chained: "update c, update a, update b" },
    ],
    [
      "but not if those before it are unready too",
      [],
      { a: inGroup("a", UNREADY), b: inGroup("b", UNREADY) },
      { ignoreReady: true },
      { chained: ALL },
    ],
    [
      "relaunches a silent server that uses up the budget",
      [],
      { c: inGroup("c", SILENT) },
      {},
      { relaunched: "update c", chained: "update c, update a, update b" },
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
    const order = orderFor(group, stepsFor(group, running(others, inGroup), wishes));
    const taken = Object.entries(order).filter(([, steps]) => steps.length > 0);
    expect(Object.fromEntries(taken.map(([way, steps]) => [way, brief(steps)]))).toEqual(expected);
  });

  test("cannot add a server behind one that --server leaves out", () => {
    const group = groupOf(marker(CHAINED), scalingGroup("a", "replace first"), scalingGroup("b", "create"));
    const steps = stepsFor(group, statusOf({ a: inGroup("a") }), { server: ["b"] });
    expect(() => orderFor(group, steps)).toThrow("Terraform cannot add b without changing a too. Drop --server.");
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
  const proposal = proposalFor(group, running({ c: DOWN }), {});
  expect(preview(group, "eu-west-1", proposal).split("\n")).toEqual([
    "proxy in eu-west-1: instance mode, at most 1 of 3 down",
    "",
    "Servers:",
    "  c  repair  it has no instance",
    "  a  update  ami-1 -> ami-2",
    "  b  update  ami-1 -> ami-2",
    "",
    "Instances to terminate:",
    "  a  i-a",
    "  b  i-b",
    "",
    "Changes that take no server down:",
    "  update module.proxy.aws_security_group.this",
    "",
    "Outside the group, and not applied:",
    "  create aws_s3_bucket.logs",
  ]);
});

test.each<[string, Record<string, unknown>, Wishes, string[]]>([
  ["--ignore-ready", {}, { ignoreReady: true }, ["c", "a", "b", "c"]],
  ["allow_all_at_once", { max_unavailable: ALL_SERVERS }, {}, ["a", "b", "c"]],
])("the preview has the real order of a chain with an unready server, under %s", (_, input, wishes, order) => {
  const group = groupOf(marker({ ...CHAINED, ...input }), ...SERVERS.map((it) => scalingGroup(it, "replace first")));
  const text = preview(group, "eu-west-1", proposalFor(group, running({ c: inGroup("c", UNREADY) }, inGroup), wishes));
  expect(text.match(/\w(?= +update)/g)).toEqual(order);
});

describe("the instances that a roll terminates", () => {
  const stray = { id: "i-stray", group: "b2", lifecycle: "Pending:Wait" };
  const withStray = running({ b: { instances: [{ id: "i-b", group: "b1" }, stray] } }, inGroup);
  const deposed = scalingGroup("b", "delete", { deposed: "1", before: { id: "b2" } });
  const resized = groupOf(
    marker(),
    ...SERVERS.map((it) => instance(it, "update", { after: { instance_type: "m5.large" } })),
  );
  const unrecorded = running({ b: { instances: [{ id: "i-killed", agent: "ready" }] } });

  test.each<[string, GroupPlan, GroupStatus, Wishes, string[]]>([
    ["none, if nothing changes", chain("keep"), running({}, inGroup), {}, []],
    ["none for a restart", resized, running(), {}, []],
    ["only that of --server", instances("replace"), running(), { server: ["b"] }, ["i-b"]],
    ["those that are recycled", chain("keep"), running({}, inGroup), { recycle: true }, ["i-a", "i-b", "i-c"]],
    ["one that a killed apply did not record", resized, unrecorded, {}, ["i-killed"]],
    ["one in a group that a killed apply did not record", chain("keep"), withStray, {}, ["i-stray"]],
    ["one in a deposed group", chain("keep", deposed), withStray, {}, ["i-stray"]],
  ])("%s", (_, group, status, wishes, ids) => {
    expect(proposalFor(group, status, wishes).terminated.map(({ instance }) => instance.id)).toEqual(ids);
  });
});

test("the preview names a server that it leaves unwell, and launches that fail", () => {
  const c = { ...inGroup("c"), groups: [{ name: "c1" }, { name: "c2", launchFailure: "No capacity." }] };
  const group = chain("keep");
  const text = preview(group, "eu-west-1", proposalFor(group, running({ b: inGroup("b", SILENT), c }, inGroup), {}));
  expect(text).toContain("Not replaced:\n  b is silent (its agent has not reported since");
  expect(text).toContain("Launches that fail:\n  c: Auto Scaling group c2 cannot launch: No capacity.");
});

test.each([
  ["Server.InsufficientInstanceCapacity", false],
  ["Client.InternalError", false],
  ["Client.UserInitiatedShutdown", true],
])("a successor that ended with %s has failed the roll: %s", (stateReason, failed) => {
  const status = statusOf({ a: inGroup("a", { state: "terminated", stateReason }) });
  expect(launchesIn(status, [])).toMatchObject([{ group: "a1", failed }]);
});

test("a successor whose group is gone already has failed the roll", () => {
  const instances = [{ id: "i-a", group: "a2", state: "terminated" as const }];
  const status = statusOf({ a: { instances, groups: [{ name: "a1", tags: { "berth:state:proven": "true" } }] } });
  expect(launchesIn(status, ["a1"])).toEqual([
    { server: "a", group: "a2", instanceId: "i-a", failed: true, rollsBack: true },
  ]);
});
