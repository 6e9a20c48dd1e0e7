/** The whole command, between a fake Terraform and fake SDK clients. */
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, jest, test } from "@jest/globals";
import { AwsError } from "../../src/aws/errors";
import type { RollOptions } from "../../src/roll/command";
import { groupsIn, Plan, type SavedPlan, TerraformError } from "../../src/terraform";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { type FakeServer, statusOf } from "../status/inventory";
import { type Action, CHAINED, instance, marker, resource, scalingGroup } from "../terraform/plans";

interface Scene {
  readonly resources: ChangeJson[];
  readonly servers: Record<string, FakeServer>;
  /** What DescribeImages answers. Default: an image that is available. */
  readonly images?: { State: string }[] | AwsError;
  /** Auto Scaling refuses every termination, and calls this when it does. */
  readonly onBusy?: () => void;
  /** What reads show of a lock that has been written. Default: that lock. */
  readonly lockShown?: (written: string) => string | undefined;
}

const SERVERS = ["a", "b", "c"];
const LOCK = "berth:state:lock";
let scene: Scene;
let calls: { name: string; input: object }[];

/** Every roll ends at the first call that would replace a server. */
async function send({ constructor, input }: { input: object }): Promise<object> {
  const name = constructor.name.replace(/Command$/, "");
  calls.push({ name, input });
  const [tag] = (input as { Tags?: { ResourceId: string; Key: string; Value?: string }[] }).Tags ?? [];
  if (tag?.Key === LOCK)
    showLock(tag.ResourceId, tag.Value && (scene.lockShown ? scene.lockShown(tag.Value) : tag.Value));
  if (name === "TerminateInstanceInAutoScalingGroup" && scene.onBusy) {
    scene.onBusy();
    throw new AwsError("ScalingActivityInProgressFault", "Busy.");
  }
  if (name === "UpdateAutoScalingGroup" && !scene.onBusy) throw new AwsError("Enough", "Enough.");
  if (name !== "DescribeImages") return {};
  if (scene.images instanceof AwsError) throw scene.images;
  return { Images: scene.images ?? [{ State: "available" }] };
}
function showLock(name: string, value = ""): void {
  const server = scene.servers[name[0]!]!;
  const [group = { name }] = server.groups ?? [];
  scene.servers[name[0]!] = { ...server, groups: [{ ...group, tags: { ...group.tags, [LOCK]: value } }] };
}
async function apply(): Promise<never> {
  calls.push({ name: "apply", input: {} });
  throw Object.assign(Object.create(TerraformError.prototype, { stalePlan: { value: false } }), { message: "Enough." });
}
const planned = () => new Plan({ resource_changes: scene.resources });
const plan = async ({ replace = [] }: { replace?: string[] }) => {
  const forced = (it: ChangeJson) => ({ ...it, change: { ...it.change, actions: ["delete", "create"] } });
  const resource_changes = scene.resources.map((it) => (replace.includes(it.address) ? forced(it) : it));
  return { plan: new Plan({ resource_changes }) };
};
async function read(_aws: unknown, _group: unknown, _deployment: unknown, only?: string) {
  const status = statusOf(scene.servers);
  return { ...status, servers: status.servers.filter(({ name }) => name === (only ?? name)) };
}

const mock = (path: string, fakes: object) =>
  jest.doMock(path, () => ({ ...jest.requireActual<object>(path), ...fakes }));
mock("../../src/aws", { connect: async () => ({ region: "eu-west-1", ec2: { send }, autoScaling: { send } }) });
mock("../../src/status", { readPlannedStatus: read, readOwnStatus: read });
mock("../../src/terraform", {
  Terraform: { open: async () => ({ dir: ".", plan, apply, close: () => undefined }) },
  planGroups: async () => groupsIn(planned()),
});
afterEach(() => {
  jest.restoreAllMocks();
  jest.useRealTimers();
});

async function rollIn(given: Scene, options: RollOptions) {
  [scene, calls] = [given, []];
  const { roll } = await import("../../src/roll/command.js");
  const { Session } = await import("../../src/roll/session.js");
  jest.useFakeTimers();
  jest.spyOn(Session.prototype, "pause").mockImplementation(async () => jest.advanceTimersByTime(10_000));
  const [out, err] = [jest.spyOn(console, "log").mockReturnValue(), jest.spyOn(console, "error").mockReturnValue()];
  const done = await roll(undefined, { yes: true, ...options }, new AbortController().signal).catch((error: Error) => {
    if (error.message !== "Enough.") throw error;
  });
  const names = calls.map(({ name }) => name);
  return { done, names, stdout: out.mock.calls.join("\n"), stderr: err.mock.calls.join("\n") };
}
const inputOf = (name: string) => calls.find((call) => call.name === name)?.input;

function instances(others: Scene["servers"] = {}, action: Action = "keep", after: object = {}): Scene {
  const up = SERVERS.map((name) => [name, { instances: [{ id: `i-${name}`, agent: "ready" }] }]);
  return {
    resources: [marker(), ...SERVERS.map((name) => instance(name, name === "a" ? action : "keep", { after }))],
    servers: { ...Object.fromEntries(up), ...others },
  };
}

function chain(others: Scene["servers"] = {}): Scene {
  const up = SERVERS.map((name) => [name, { instances: [{ id: `i-${name}`, group: `${name}1` }] }]);
  const template = (server: string) =>
    resource("keep", `aws_launch_template.${server}`, {
      server,
      before: { id: `lt-${server}`, latest_version: 1, image_id: "ami-1" },
    });
  return {
    resources: [marker(CHAINED), ...SERVERS.flatMap((name) => [scalingGroup(name), template(name)])],
    servers: { ...Object.fromEntries(up), ...others },
  };
}

const PARKED = { c: { groups: [{ name: "c1", desired: 0 }] } };
const DOWN = { c: { instances: [] } };
const RECYCLE_A = { recycle: true, server: ["a"] };

test("a relaunch makes room in an Auto Scaling group whose maximum may be zero", async () => {
  await rollIn(chain(PARKED), { recycle: true });
  expect(inputOf("UpdateAutoScalingGroup")).toMatchObject({
    AutoScalingGroupName: "c1",
    DesiredCapacity: 1,
    MaxSize: 1,
  });
});

/** Out of turn. Once Auto Scaling has refused the termination, the servers are as in `meanwhile`. */
async function relaunchB(meanwhile: object, lockShown?: Scene["lockShown"]) {
  const proven = { name: "b1", tags: { "berth:state:proven": "true" } };
  const given = chain({ b: { instances: [{ id: "i-b", group: "b1" }], groups: [proven] } });
  const resources = given.resources.map((it) =>
    it.address.endsWith("_group.a") ? scalingGroup("a", "replace first") : it,
  );
  const plan = jest.spyOn((await import("../../src/roll/session.js")).Session.prototype, "plan");
  plan.mockImplementation(async () => ({ saved: {} as SavedPlan, group: groupsIn(planned())[0]! }));
  const onBusy = () => Object.assign(given.servers, meanwhile);
  return rollIn({ ...given, resources, onBusy, lockShown }, { recycle: true, server: ["b"] });
}

test.each([
  ["for the whole launch timeout", {}, 92],
  ["until a peer goes down", DOWN, 1],
])("a relaunch that Auto Scaling is too busy for %s leaves the group as it was", async (_, meanwhile, tries) => {
  const { done, names, stderr } = await relaunchB(meanwhile);

  expect([done, names.filter((name) => name.startsWith("Terminate")).length]).toEqual([false, tries]);
  expect(stderr).toContain("b is as it was");
  expect(calls.slice(-3)).toMatchObject([
    { name: "CreateOrUpdateTags", input: { Tags: [{ Key: "berth:state:proven" }] } },
    { name: "UpdateAutoScalingGroup", input: { LaunchTemplate: { Version: undefined }, DesiredCapacity: 1 } },
    { name: "DeleteTags", input: { Tags: [{ Key: "berth:state:lock" }] } },
  ]);
});

test.each<[string, Scene["lockShown"], string[]]>([
  ["no lock withdraws its own", () => undefined, ["CreateOrUpdateTags", "DeleteTags"]],
  ["only someone else's lock leaves that", (own) => String(Number(own) + 1), ["CreateOrUpdateTags"]],
])("a relaunch that reads back %s, and replaces nothing", async (_, lockShown, writes) => {
  const { done, names, stderr } = await relaunchB({}, lockShown);
  expect([done, names.filter((name) => !name.startsWith("Describe"))]).toEqual([false, writes]);
  expect(stderr).toContain("AWS has not shown the tag");
});

describe("an image that is gone", () => {
  test.each<[string, Scene]>([
    ["an instance", { ...instances(), images: [] }],
    ["an Auto Scaling group", { ...chain(), images: [] }],
    ["an instance, while AWS still lists it", { ...instances(), images: [{ State: "deregistered" }] }],
  ])("keeps the roll from recycling %s", async (_, given) => {
    const { done, names, stderr } = await rollIn(given, RECYCLE_A);
    expect({ done, names }).toEqual({ done: false, names: ["DescribeImages"] });
    expect(stderr).toMatch(/deregistered.*ami-1 of server a.*another image/s);
    expect(inputOf("DescribeImages")).toEqual({
      Filters: [{ Name: "image-id", Values: ["ami-1"] }],
      IncludeDeprecated: true,
    });
  });

  test("is not ruled out by a lookup that is denied", async () => {
    const images = new AwsError("UnauthorizedOperation", "ec2:DescribeImages failed");
    await expect(rollIn({ ...instances(), images }, RECYCLE_A)).rejects.toBe(images);
  });

  test.each<[string, Scene, RollOptions]>([
    ["the server only restarts", { ...instances({}, "update", { instance_type: "m5.large" }), images: [] }, {}],
    ["the server is down already", { ...instances(DOWN), images: [] }, {}],
  ])("stops nothing if %s", async (_, given, options) => {
    expect((await rollIn(given, options)).names).toContain("apply");
  });
});

describe("--recycle", () => {
  test.each([
    ["an instance", instances(DOWN)],
    ["an Auto Scaling group", chain(PARKED)],
  ])("of %s that is refused leaves no tag", async (_, given) => {
    const { names, stderr } = await rollIn(given, RECYCLE_A);
    expect(stderr).toContain("a cannot be taken down");
    expect(names).not.toContain("CreateTags");
  });

  test.each([
    ["one by one", instances(), "apply", ["i-a", "i-b", "i-c"]],
    ["in a chain", chain(), "apply", ["i-a", "i-b", "i-c"]],
    ["out of turn", chain(PARKED), "UpdateAutoScalingGroup", ["i-a", "i-b"]],
  ])("tags every instance before it replaces the first %s", async (_, given, first, Resources) => {
    const { names } = await rollIn(given, { recycle: true });
    expect(names.filter((name) => name === "CreateTags" || name === first)).toEqual(["CreateTags", first]);
    expect(inputOf("CreateTags")).toEqual({ Resources, Tags: [{ Key: "berth:state:recycle", Value: "true" }] });
  });
});

describe("a dry run", () => {
  const saying = (state: "healthy" | "ready", ageSeconds = 0) => ({
    c: { instances: [{ id: "i-c", report: { state, ageSeconds } }] },
  });

  test.each([
    ["down", DOWN],
    ["silent", saying("ready", 200)],
    ["unready", saying("healthy")],
  ])("notes a peer that is %s, and fails as the roll would", async (health, others) => {
    const { done, stdout } = await rollIn(instances(others), { ...RECYCLE_A, dryRun: true });
    expect(done).toBe(false);
    expect(stdout).toMatch(new RegExp(`Note: .*\n  Server a cannot be taken down.*\n    c is ${health}`));
  });

  test.each<[string, Scene["servers"], RollOptions]>([
    ["is repaired first", DOWN, { recycle: true }],
    ["is ignored", saying("healthy"), { ...RECYCLE_A, ignoreReady: true }],
  ])("has no note on a peer that %s", async (_, others, options) => {
    const { stdout } = await rollIn(instances(others), { ...options, dryRun: true });
    expect(stdout).toMatch(/a +recycle/);
    expect(stdout).not.toContain("Note:");
  });
});

describe("servers whose consoles are empty", () => {
  const mute = (name: string): FakeServer => ({ instances: [{ id: `i-${name}`, console: "empty" }] });
  const given = instances(Object.fromEntries(SERVERS.map((name) => [name, mute(name)])));

  test("are foreseen to stop the roll after the first", async () => {
    const { stdout } = await rollIn(given, { recycle: true, dryRun: true });
    expect(stdout).toMatch(
      /Note: .*b cannot be taken down.*a is unknown \(the console of i-a is empty\).*--trust-unknown/s,
    );
  });

  test.each([false, true])("let one of them go only with --trust-unknown (%s)", async (trustUnknown) => {
    const { names, stdout } = await rollIn(given, { ...RECYCLE_A, trustUnknown });
    expect([names.includes("apply"), stdout.includes("Note:")]).toEqual([trustUnknown, !trustUnknown]);
  });
});

test.each([
  ["a refusal", instances(DOWN), false],
  ["a failed apply", instances(), true],
])("%s ends with how to resume only if something may have changed", async (_, given, isTold) => {
  const { done, stderr } = await rollIn(given, RECYCLE_A);
  expect([done, stderr.includes("Run it again to resume")]).toEqual([false, isTold]);
});

test("a roll that leaves servers unready says that they serve", async () => {
  const unready = SERVERS.map((name) => [name, { instances: [{ id: `i-${name}`, agent: "healthy" }] }]);
  const given = instances(Object.fromEntries(unready));
  const { Session } = await import("../../src/roll/session.js");
  jest.spyOn(Session.prototype, "apply").mockResolvedValue(true);

  const { done, stdout } = await rollIn(given, { ...RECYCLE_A, ignoreReady: true });
  expect(done).toBe(true);
  expect(stdout).toContain("Done: 0 of 3 up. Serving, but not ready: a, b, c.");
});

test("a relaunch that fails says that it scales the group to zero", async () => {
  const failed = { instances: [{ id: "i-new", group: "b1", lifecycle: "Terminating" }], groups: [{ name: "b1" }] };
  const { stdout, stderr } = await relaunchB({ b: failed });
  expect(stderr).toContain("The new instance of b did not come into service");
  expect(stdout).toContain("b: scaled b1 to zero");
});

test("a roll of a group of 0.1.0 names the upgrade step, and calls nothing", async () => {
  const given = { ...instances(), resources: [marker({ resources: undefined }), instance("a", "replace")] };
  await expect(rollIn(given, {})).rejects.toThrow("Upgrade to Berth 0.2.0 and roll once");
  expect(calls).toEqual([]);
});

test("a starting server is waited for, and kept, where a plan only compresses its user data in another way", async () => {
  const [before, after] = [9, 0].map((level) => ({ user_data: gzipSync("#!/bin/bash", { level }).toString("base64") }));
  const given = chain({ a: { instances: [{ id: "i-a", group: "a1", lifecycle: "Pending:Wait" }] } });
  const template = resource("update", "aws_launch_template.a", {
    server: "a",
    before: { id: "lt-a", latest_version: 1, ...before },
    after: { latest_version: undefined, ...after },
  });
  const resources = given.resources.map((it) => (it.address === template.address ? template : it));
  const { Session } = await import("../../src/roll/session.js");
  jest.spyOn(Session.prototype, "lookAt").mockImplementation(async () => {
    Object.assign(given.servers, chain().servers);
    return statusOf(given.servers).servers[0];
  });

  const { stdout } = await rollIn({ ...given, resources }, { dryRun: true });
  expect(stdout).toContain("a: waiting for i-a");
  expect(stdout).not.toContain("Instances to terminate");
});
