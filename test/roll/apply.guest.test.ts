import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { IS_THOROUGH } from "../support/thorough";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "./deployment";

// A plain `terraform apply` in autoscaling mode. The tests share a group; in this order none needs a roll to start.

let site: Site;
let group: Deployment;

beforeAll(async () => {
  site = await startSite();
  group = await Deployment.create(site, { name: "proxy", ...SERVICE, ...VOLUME, ...TARGET });
});
afterAll(() => site.stop());

const running = () => site.lab.groups().filter(({ desired }) => desired > 0);

test("a new image replaces the servers one after another, and they keep their data", async () => {
  await group.startFrom("v1");
  await site.guests.get(group.holder("b")).run("echo kept >/var/lib/data/note");
  const addresses = group.addresses();

  group.use("v2");
  const { result, down, mostDown, span } = await group.apply();
  expect(result).toMatchObject({ code: 0 });
  expect({ down, mostDown }).toEqual({ down: ["a", "b", "c"], mostDown: 1 });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
  expect(group.addresses()).toEqual(addresses);
  expect(await site.guests.get(group.holder("b")).run("cat /var/lib/data/note")).toContain("kept");
  expect((await group.tf.plan()).changes).toEqual({});

  const story = span.events.flatMap(({ kind, state, id }) => {
    if (kind === "target" && Object.values(addresses).includes(id) && /removed|^healthy/.test(state)) return state;
    if (kind === "instance" && state === "pending") return "launched";
    return kind === "volume" && state === "detaching" && !site.lab.world.volumes.get(id)?.root ? "handed over" : [];
  });
  expect(story).toEqual(Array(3).fill(["launched", "removed", "handed over", "healthy"]).flat());
});

test("tags and security groups replace no server", async () => {
  await group.startFrom("v2");
  group.tf.setVars({ tags: { team: "edge" }, security_group_ids: [site.network.securityGroupId] });
  const { result, down, span } = await group.apply();
  expect(result).toMatchObject({ code: 0 });
  expect({ down, launched: group.launched(span) }).toEqual({ down: [], launched: [] });
  const { code, servers } = await group.status();
  expect([code, ...servers.map(({ revision }) => revision)]).toEqual([0, "current", "current", "current"]);
});

test("an image that cannot prepare takes down no server, and nothing goes on after the apply", async () => {
  await group.startFrom("v2");
  group.use("unprepared");
  const { result, down, span } = await group.apply();
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("its launch failed: berth status") });
  expect(result.stderr).not.toContain("timeout");
  expect({ down, launched: group.launched(span) }).toEqual({ down: [], launched: ["a"] });
  expect(site.lab.groups().map(({ desired }) => desired)).toEqual([1, 1, 1]);
  expect((await group.berth("status")).stdout).toMatch(/^a: at \S+, on i-\w+: The prepare script exited with 1\./m);
});

test("an apply that fails again keeps the group that still serves", async () => {
  await group.startFrom("v2");
  group.use("unprepared");
  const isHalted = async () => JSON.stringify(await group.tf.state()).includes('"deposed"');
  if (!(await isHalted())) await group.apply();

  expect(await group.apply()).toMatchObject({ result: { code: 1 }, down: [] });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
});

test("an image that fails its health check stops the apply at one server, and the old values restore it", async () => {
  await group.startFrom("v2");
  group.use("v3", { b: "unhealthy" });
  const { result, down, mostDown, span } = await group.apply();
  expect(result.code).toBe(1);
  expect({ down, mostDown, launched: group.launched(span) }).toEqual({
    down: ["a", "b"],
    mostDown: 1,
    launched: ["a", "b"],
  });
  expect(await group.serving()).toEqual({ a: "v3", b: "down", c: "v2" });
  expect(running()).toHaveLength(2);

  const { code, stdout } = await group.berth("status");
  expect(code).toBe(1);
  expect(stdout).toContain("b is down: it has no instance.");
  expect(stdout).toMatch(/^b: at \S+, on i-\w+: The health check did not pass in 20 s /m);
  expect(stdout).not.toMatch(/^a: at /m);

  group.use("v2");
  expect(await group.apply()).toMatchObject({ result: { code: 0 }, mostDown: 1 });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
  expect(site.lab.groups()).toHaveLength(3);
});

test("after kill -9 in a handover, applying again resumes, and berth roll deletes the unrecorded group", async () => {
  await group.startFrom("v2");
  group.use("v3");
  const { result, mostDown, span } = await group.observe(async () => {
    const old = group.holder("b");
    const apply = group.tf.spawn(["apply", "-auto-approve"]);
    await site.lab.waitFor("b's handover", () => site.lab.groups(group.tagsOf("b"))[0]!.desired === 0);
    apply.kill("SIGKILL");
    await apply.done;
    expect(site.lab.instances(group.tagsOf("c"))).toHaveLength(1);
    await site.lab.waitFor("b's predecessor to go", () => site.lab.world.instances.get(old)!.state !== "running");
    return group.tf.tryApply();
  });
  expect(result).toMatchObject({ code: 0 });
  expect(mostDown).toBe(1);
  expect(group.launched(span).filter((server) => server === "a")).toHaveLength(1);
  expect(await group.serving()).toEqual({ a: "v3", b: "v3", c: "v3" });
  expect(running()).toHaveLength(3);

  expect(site.lab.groups()).toHaveLength(4);
  expect(await group.roll()).toMatchObject({ result: { code: 0 }, down: [] });
  await site.lab.waitFor("the group to go", () => site.lab.groups().length === 3);
});

if (IS_THOROUGH) {
  test("a server that is already down uses up the budget, and berth roll repairs it before the rest", async () => {
    await group.startFrom("v3");
    const AutoScalingGroupName = site.lab.groups(group.tagsOf("c"))[0]!.name;
    await site.lab.call("autoscaling", "SetDesiredCapacity", { AutoScalingGroupName, DesiredCapacity: 0 });
    await site.lab.waitFor("c to go", () => site.lab.instances(group.tagsOf("c")).length === 0);

    group.use("v4");
    group.generate({ rollout: { launchTimeoutSeconds: 30 } });
    const earlier = site.guests.all().length;
    const { result, down, span } = await group.apply().finally(() => group.generate());
    expect(result.code).toBe(1);
    // So short a hook can expire before the agent has resigned. The group then launches once more, and that one resigns.
    expect({ down, launched: [...new Set(group.launched(span))] }).toEqual({ down: ["c"], launched: ["a"] });
    expect(site.guests.all()[earlier]!.console).toContain("down or being replaced: c");

    const repaired = await group.roll();
    expect(repaired).toMatchObject({ result: { code: 0 }, mostDown: 1 });
    expect(group.launched(repaired.span)[0]).toBe("c");
    expect(await group.serving()).toEqual({ a: "v4", b: "v4", c: "v4" });
    expect((await group.tf.plan()).changes).toEqual({});
  });
}

test("retiring the middle server touches no other, and keeps its address and volume", async () => {
  await group.startFrom(IS_THOROUGH ? "v4" : "v3");
  const address = group.addresses().b;
  group.generate({ servers: ["a", "c"], retired: ["b"] });
  const { result, down, span } = await group.apply();
  expect(result).toMatchObject({ code: 0 });
  expect({ down, launched: group.launched(span) }).toEqual({ down: ["b"], launched: [] });
  expect(site.lab.world.targets.map(({ id }) => id)).not.toContain(address);

  const { code, servers } = await group.status();
  expect(code).toBe(0);
  expect(servers[1]).toMatchObject({
    health: "retired",
    instance: null,
    interfaces: [{ privateIp: address, holder: null }],
    volumes: [{ name: "data", holder: null }],
  });
});
