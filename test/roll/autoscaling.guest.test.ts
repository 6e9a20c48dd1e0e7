import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Deployment, SERVICE, type Site, startSite } from "./deployment";

// `berth roll` in autoscaling mode. The tests share a group; in this order none needs a roll to start.

let site: Site;
let group: Deployment;

beforeAll(async () => {
  site = await startSite();
  const rollout = { ...SERVICE.rollout, rollback: true };
  group = await Deployment.create(site, { name: "proxy", ...SERVICE, rollout });
});
afterAll(() => site.stop());

test("a roll shows what it would do, and changes nothing without a yes", async () => {
  await group.startFrom("v1");
  group.use("v2");
  const span = site.lab.mark();
  const [dry, unasked] = [await group.berth("roll", "--dry-run"), await group.berth("roll")];
  expect(dry).toMatchObject({ code: 0, stdout: expect.stringMatching(/a +update.*\n.*b +update.*\n.*c +update/) });
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining("Pass --yes") });
  expect(span.writes).toEqual([]);
});

test("--server rolls a canary, and status tells it from the stale ones", async () => {
  await group.startFrom("v1");
  group.use("v2");
  const { result, down } = await group.roll("--server", "a");
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("Still stale: b, c.") });
  expect(down).toEqual(["a"]);
  const { servers } = await group.status("--dir", ".");
  expect(servers.map(({ revision }) => revision)).toEqual(["current", "stale", "stale"]);
});

test("an image that cannot boot takes down no server, and is not launched again", async () => {
  await group.startFrom("v1", { a: "v2" });
  group.use("v2", { b: "unbootable" });
  // Nothing answers the launch hook, so let its 900 seconds pass quickly.
  site.lab.timing.second = 5;
  const { result, down } = await group.roll().finally(() => (site.lab.timing.second = 1000));
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("Does its image boot?") });
  expect(down).toEqual([]);
  expect(site.lab.groups(group.tagsOf("b")).map(({ desired }) => desired)).toEqual([1, 0]);
});

test("a server that fails its health check goes back, and two rolls at once resume within the budget", async () => {
  await group.startFrom("v1", { a: "v2" });
  group.use("v2", { b: "unhealthy" });
  const failed = await group.roll();
  expect(failed.result).toMatchObject({ code: 1, stderr: expect.stringMatching(/\| .*FAILED at step health/) });
  expect(failed.down).toEqual(["b"]);
  expect(await group.serving()).toEqual({ a: "v2", b: "v1", c: "v1" });

  group.use("v2");
  // Neither roll may apply what is outside the group.
  group.tf.write({ "other.tf": 'resource "terraform_data" "other" {}' });
  const { result, down, mostDown } = await group.observe(() =>
    Promise.all([group.berth("roll", "--yes"), group.berth("roll", "--yes")]),
  );
  expect(result).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect({ down, mostDown }).toEqual({ down: ["b", "c"], mostDown: 1 });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
  expect((await group.tf.plan()).changes).toEqual({ "terraform_data.other": "create" });
  group.tf.write({ "other.tf": "" });
});

test("an interrupted recycling goes on where it stopped", async () => {
  await group.startFrom("v2");
  const before = ["a", "b", "c"].map((server) => group.holder(server));
  const { result, mostDown, span } = await group.observe(async () => {
    const roll = group.spawn("roll", "--yes", "--recycle");
    await site.lab.waitFor("b's successor", () => site.lab.instances(group.tagsOf("b")).length > 1);
    roll.kill("SIGINT");
    expect(await roll.done).toMatchObject({ code: 1, stderr: expect.stringContaining("Run the command again") });
    return group.berth("roll", "--yes");
  });
  expect(result).toMatchObject({ code: 0 });
  expect(mostDown).toBe(1);
  expect(group.launched(span).filter((server) => server !== "b")).toEqual(["a", "c"]);
  expect(site.lab.instances().filter(({ id }) => before.includes(id))).toEqual([]);
});

test("new interfaces, which a plain apply refuses, are rolled one server at a time", async () => {
  await group.startFrom("v2");
  const [x, y, z] = site.network.privateSubnetIds;
  group.tf.setVars({ subnet_ids: { a: y, b: x, c: z } });
  expect(await group.tf.tryPlan()).toMatchObject({ code: 1, stderr: expect.stringContaining("berth") });

  const span = site.lab.mark();
  expect(await group.berth("roll", "--yes")).toMatchObject({ code: 0 });
  const story = span.events.filter(({ kind, state }) => kind === "member" && /^(InService|Terminating)$/.test(state));
  expect(story.map(({ state }) => state)).toEqual(["Terminating", "InService", "Terminating", "InService"]);
  expect(group.addresses()).toMatchObject({
    a: expect.stringMatching(/^10.0.11/),
    b: expect.stringMatching(/^10.0.10/),
  });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
  expect((await group.tf.plan()).changes).toEqual({});
});

test("a server out of turn is relaunched, and comes back as it was if that fails", async () => {
  await group.startFrom("v2");
  group.use("v3", { c: "unprepared" });
  const { result, down } = await group.roll("--server", "c");
  expect(result.stdout).toContain("(relaunched:");
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("| no such package") });
  expect(down).toEqual(["c"]);
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
});

test("status fails on an instance that is in service without its interface", async () => {
  await group.startFrom("v2");
  const id = group.holder("c");
  site.guests.get(id).hang();
  const AttachmentId = site.lab.interfaces({ ...group.tagsOf("c"), "berth:interface": "main" })[0]!.attachment!.id;
  await site.lab.call("ec2", "DetachNetworkInterface", { AttachmentId, Force: true });

  const { code, servers } = await group.status();
  expect(code).toBe(1);
  expect(servers[2]).toMatchObject({
    instance: { id, lifecycleState: "InService" },
    problems: ["interface main is not attached"],
  });
});
