/** Auto Scaling groups that do not launch, or do not terminate, when they are first asked to. */
import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { failLaunches, type LaunchFault } from "../lab/aws/scaling";
import { Deployment, subnetsFor, useLab } from "../scenarios/deployment";
import { variants } from "../support/thorough";
import { spawnBerth } from "./command";

const shared = useLab({
  quirks: { replySeed: 1, manyInterfaces: true, busyActivities: 2 },
});

const berth = ({ tf }: Deployment, ...args: string[]) => spawnBerth(shared.lab, tf.dir, args).done;
const statesOf = (name: string) =>
  shared.lab.groups({ "berth:group": name }).flatMap(({ members }) => members.map(({ state }) => state));
const failLaunchesOf = (name: string, fault: LaunchFault) =>
  failLaunches(shared.lab.world, { ...fault, when: ({ tags }) => tags["berth:group"] === name });
const failuresOf = (name: string) =>
  shared.lab.world.activities.filter(({ groupName, status }) => groupName.startsWith(name) && status === "Failed");

function workspace(name: string, more: Partial<Spec> = {}): Deployment {
  const { lab, net } = shared;
  const spec = { name, instanceType: "t3.small", servers: ["a"], ...more };
  return new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a", "b"]) });
}

test("with the provider's default, an account's first failed launch fails the first apply", async () => {
  const { tf } = workspace("naive");
  const server = readFileSync(tf.path("group/server-a.tf"), "utf8");
  tf.write({ "group/server-a.tf": server.replace(/^ *ignore_failed_scaling_activities .*\n/m, "") });
  failLaunchesOf("naive", { times: 1 });

  expect(await tf.tryApply()).toMatchObject({ code: 1, stderr: expect.stringContaining("Authentication Failure") });
});

test("the module rides it out", async () => {
  failLaunchesOf("fresh", { times: 1 });

  expect(await workspace("fresh").tf.tryApply()).toMatchObject({ code: 0 });
  expect(failuresOf("fresh")).toHaveLength(1);
  expect(statesOf("fresh")).toEqual(["InService"]);
});

test("the provider's default tags reach the group, its instance and its root disk once they are passed in", async () => {
  const { lab } = shared;
  const { tf } = workspace("tagged");
  tf.write({
    "lab-provider.tf": 'provider "aws" {\n  default_tags {\n    tags = { owner = "finance" }\n  }\n}\n',
    "tags.tf": 'data "aws_default_tags" "current" {}\n',
    "tags_override.tf": 'module "group" {\n  tags = data.aws_default_tags.current.tags\n}\n',
  });
  await tf.apply();

  const wanted = { owner: "finance" };
  expect(
    [...lab.groups(wanted), ...lab.instances(wanted), ...lab.volumes(wanted)].map(({ tags }) => tags.Name),
  ).toEqual(["tagged-a", "tagged-a", "tagged-a-root"]);
  expect((await tf.plan()).changes).toEqual({});
});

test("a server that was scaled to zero is shown, and a roll brings it back through failed launches", async () => {
  const { lab } = shared;
  const group = workspace("parked");
  await group.tf.apply();
  const AutoScalingGroupName = lab.groups({ "berth:group": "parked" })[0]!.name;
  await lab.call("autoscaling", "SetDesiredCapacity", { AutoScalingGroupName, DesiredCapacity: 0 });
  await lab.waitFor("its instance to go", () => statesOf("parked").length === 0);
  expect(await berth(group, "status", "parked")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/a: .*scaled to zero. Run berth roll/),
  });

  const lift = failLaunchesOf("parked", { message: "There is no capacity." });
  const roll = berth(group, "roll", "--yes");
  await lab.waitFor("lasting failures", () => failuresOf("parked").length > 2, 300_000);
  const meanwhile = await berth(group, "status", "parked").finally(lift);

  const failure = expect.stringContaining("cannot launch: There is no capacity.");
  expect(meanwhile).toMatchObject({ code: 1, stdout: failure });
  expect(await roll).toMatchObject({ code: 0, stdout: failure });
  expect(statesOf("parked")).toEqual(["InService"]);
});

test("a server out of turn is relaunched once Auto Scaling's other activity is over", async () => {
  const { lab, net } = shared;
  const group = workspace("busy", { servers: ["a", "b"] });
  await group.tf.apply();
  const span = lab.mark();

  const roll = await berth(group.set({ ami_id: net.images[1] }), "roll", "--yes", "--server", "b");

  expect(roll).toMatchObject({ code: 0, stdout: expect.stringContaining("b: waiting for a scaling activity") });
  const terminations = span.writes.filter(({ action }) => action === "TerminateInstanceInAutoScalingGroup");
  expect(terminations.map(({ outcome }) => outcome)).toEqual([...Array(2).fill("ScalingActivityInProgress"), "ok"]);
  expect(group.server("b")).toMatchObject({ whole: true, instance: { imageId: net.images[1] } });
});

test.each([
  ["its launch template", { interfaces: { main: { deviceIndex: 0 } } }, true],
  ...variants([], [["a volume", { mode: "instance", volumes: { data: { sizeGib: 1 } } }, true]]),
  ["the state", { mode: "instance" }, false],
] as const)("a server of which a failed apply leaves only %s is shown as down", async (left, spec, showsInTags) => {
  const { lab } = shared;
  const name = `gone-${left.split(" ").at(-1)}`;
  const group = workspace(name, { ...spec, servers: ["a", "b"] });
  await group.tf.apply();
  // As when the new interface of a replacement cannot be made.
  const lift = lab.inject({ kind: "error", action: "CreateNetworkInterface", code: "InvalidIPAddress.InUse" });
  await group
    .set({ private_ips: { a: { main: "10.0.0.9" } } })
    .tf.tryApply()
    .finally(lift);

  const down = { code: 1, stdout: expect.stringContaining("a is down: it has no instance and no interface") };
  expect(await berth(group, "status", name, "--dir", ".")).toMatchObject(down);
  if (showsInTags) expect(await berth(group, "status", name)).toMatchObject(down);
});
