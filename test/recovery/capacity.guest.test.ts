import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "../roll/deployment";
import { variants } from "../support/thorough";

// What brings a server back without a spare. The tests run side by side.

let site: Site;

beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

const deploy = (name: string, changes: Partial<Spec> = {}) =>
  Deployment.create(site, { name, ...SERVICE, servers: ["a"], ...changes });
const instanceOf = (group: Deployment, server = "a") => site.lab.world.instances.get(group.holder(server))!;
const successorOf = (group: Deployment, id: string) =>
  site.guests.client.waitForReply(group.addresses().a!, 8080, {
    match: new RegExp(`^a (?!${id})`),
    intervalMs: 500,
  });

test.concurrent.each<[string, string, (group: Deployment) => void | (() => void)]>([
  ["its host", "host", (group) => site.lab.impair(group.holder("a"))],
  ["its volume", "volume", (group) => site.lab.impairVolume(site.lab.volumes(group.tagsOf("a"))[0]!.id)],
])("a server that has just entered service is replaced when %s fails its status check", async (_, name, impair) => {
  const group = await deploy(name, VOLUME);
  const { id } = instanceOf(group);
  const members = () => site.lab.groups(group.tagsOf())[0]!.members;
  const span = site.lab.mark();

  const recover = impair(group);
  // Well within the provider's grace period of 300 s.
  await site.lab.waitFor("a launch", () => group.launched(span).length > 0, 120_000);
  // A volume that stayed impaired would end each successor as it entered service.
  recover?.();
  await successorOf(group, id);
  await group.settle();

  expect(members().filter(({ instanceId }) => instanceId !== id)).toMatchObject([
    { state: "InService", healthy: true },
  ]);
  expect(group.launched(span)).toEqual(["a"]);
});

test.concurrent("without capacity, a server comes back on the next type, and a roll keeps the list", async () => {
  const group = await deploy("short", {
    servers: ["a", "b"],
    instanceType: "c5.large",
    fallbackInstanceTypes: ["c5a.large", "c6i.large"],
  });
  const { id, type, zone } = instanceOf(group);
  expect(type).toBe("c5.large");

  site.lab.world.noCapacity.push(
    { type, zone },
    { type: "c5a.large", zone },
    { type, zone: instanceOf(group, "b").zone },
  );
  await site.lab.call("autoscaling", "SetInstanceHealth", { InstanceId: id, HealthStatus: "Unhealthy" });
  await successorOf(group, id);
  await group.settle();
  expect(instanceOf(group).type).toBe("c6i.large");
  expect((await group.tf.plan()).changes).toEqual({});

  group.use("v2");
  expect((await group.roll("--server", "b")).result.code).toBe(0);
  expect(instanceOf(group, "b").type).toBe("c5a.large");
  expect(await group.roll()).toMatchObject({ result: { code: 0 }, mostDown: 1 });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2" });
});

test.concurrent.each(
  variants<[string, string, Partial<Spec>]>(
    [["several types", "spots", { fallbackInstanceTypes: ["t3a.medium"] }]],
    [["one type", "spot", {}]],
  ),
)("with Spot of %s, a rebalance notice is a planned handover", async (_, name, more) => {
  const group = await deploy(name, { spot: true, ...VOLUME, ...TARGET, ...more });
  const { id, request } = instanceOf(group);
  expect(request.InstanceMarketOptions).toMatchObject({ MarketType: "spot" });
  const span = site.lab.mark();

  site.lab.recommendRebalance(id);
  await successorOf(group, id);
  await group.settle();

  const successor = group.holder("a");
  const steps = span.writes
    .filter(({ caller }) => caller === id || caller === successor)
    .map(({ caller, action }) => `${caller === id ? "old" : "new"} ${action}`);
  const expected = [
    "new DeregisterTargets",
    "new TerminateInstanceInAutoScalingGroup",
    "old DetachVolume",
    "new AttachVolume",
  ];
  expect([...new Set(steps)].filter((step) => expected.includes(step))).toEqual(expected);
  expect(group.launched(span)).toEqual(["a"]);
});

test.concurrent("a plan refuses a fallback type that could not run the server", async () => {
  const group = await deploy("refused");
  group.generate({ fallbackInstanceTypes: ["m5.large", "m7g.large"] });
  expect((await group.tf.tryPlan()).stderr.replace(/\s+/g, " ")).toContain("is for x86_64, and m7g.large runs arm64");

  // The spec knows the limits of smaller types, and refuses those itself.
  const more = Object.fromEntries(Array.from({ length: 14 }, (_, index) => [`more${index}`, {}]));
  const large = { instanceType: "c6in.32xlarge", fallbackInstanceTypes: ["c5.18xlarge"] };
  group.generate({ ...large, interfaces: { main: {}, ...more } });
  expect((await group.tf.tryPlan()).stderr.replace(/\s+/g, " ")).toContain("c5.18xlarge holds 15 network interfaces");
});
