import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { setTimeout as sleep } from "node:timers/promises";
import type { Spec } from "../../src";
import { Permissions } from "../agent/takeover/permissions";
import type { Guest } from "../lab/guest";
import { useSystemd } from "../lab/guest/systemd";
import { PROFILES } from "../lab/timing";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "../roll/deployment";
import { Deployment as Module } from "../scenarios/deployment";
import { IS_THOROUGH } from "../support/thorough";
import { freeze, sparesOf, watchingSpare } from "./spares";

// Spares, through plain applies and the commands. EC2's status checks never come first. The tests run side by side.

/** Twice as long as a spare needs to make up its mind. */
const VERDICT_MS = 32_000;

let site: Site;
let permissions: Permissions;

beforeAll(async () => {
  site = await startSite({
    quirks: { ...PROFILES.aws.quirks, firstLaunchFails: false },
    timing: { statusCheck: Infinity },
  });
  permissions = new Permissions(site.lab);
});
afterAll(() => site.stop());

function deploy(name: string, changes: Partial<Spec> = {}): Promise<Deployment> {
  return Deployment.create(site, { name, ...SERVICE, servers: ["a"], standby: "running", protect: false, ...changes });
}

const holderOf = (group: Deployment): Guest => site.guests.get(group.holder("a"));
const spareOf = (group: Deployment): Promise<Guest> => watchingSpare(site.lab, site.guests, group.tagsOf("a"));
const imagesOf = (group: Deployment): string[] =>
  site.lab.instances(group.tagsOf()).map(({ imageId }) => site.lab.world.images.get(imageId)!.name);
const answerFrom = (group: Deployment, { id }: Pick<Guest, "id">) =>
  site.guests.client.waitForReply(group.addresses().a!, 8080, { match: id, intervalMs: 500, timeoutMs: 240_000 });

test.concurrent("at the default timeouts, a frozen host is fenced, and its spare goes on with its data", async () => {
  const { rollout, drainSeconds, ...atDefaults } = SERVICE;
  const spec = { name: "fenced", ...atDefaults, ...VOLUME, ...TARGET, servers: ["a"] };
  const group = await Deployment.create(site, { ...spec, standby: "running", hardFence: true });
  const [holder, spare] = [holderOf(group), await spareOf(group)];
  expect((await group.berth("status", "fenced")).stdout).toContain(`a: its spare ${spare.id} is watching.`);
  await holder.run("echo kept | dd of=/var/lib/data/note conv=fsync status=none");
  // Its launch is timed from when it is drawn.
  spare.machine.instance.launchTime = new Date(Date.now() - 86_400_000).toISOString();

  const span = site.lab.mark();
  freeze(site.lab, holder);
  await answerFrom(group, spare);

  expect(await spare.run("cat /var/lib/data/note")).toBe("kept");
  expect(span.writes.filter(({ caller, action }) => caller === spare.id && /^Deregister|Detach/.test(action))).toEqual(
    [],
  );
  expect(await spareOf(group)).not.toBe(spare);
  expect(await group.status()).toMatchObject({ code: 0, servers: [{ instance: { id: spare.id } }] });
  expect((await group.tf.plan()).changes).toEqual({});

  const fence = permissions.accesses.find(({ action }) => action === "ec2:TerminateInstances")!;
  expect(await permissions.allows({ ...fence, tags: { ...fence.tags, "berth:deployment": "a twin's" } })).toBe(false);
});

test.concurrent("without the hard fence, a volume stays with a frozen host until that has shut down", async () => {
  const group = await deploy("patient", VOLUME);
  const [holder, spare] = [holderOf(group), await spareOf(group)];

  const thaw = freeze(site.lab, holder);
  await spare.waitForConsole(new RegExp(`${holder.id} may still write to it`));
  await sleep(5000);
  expect(holder.machine.volumes()).toHaveLength(1);
  thaw();

  await answerFrom(group, spare);
  expect(spare.console).not.toContain("without a shutdown");
  const access = permissions.accesses.find(
    ({ tags, action }) => tags["berth:group"] === "patient" && /AttachVolume/.test(action),
  )!;
  const { resource, tags } = {
    resource: `arn:aws:ec2:us-east-1:123456789012:instance/${spare.id}`,
    tags: spare.machine.instance.tags,
  };
  expect(await permissions.allows({ ...access, action: "ec2:TerminateInstances", resource, tags })).toBe(false);
});

test.concurrent(
  "neither a reboot nor a partition is a failover, and nor is a second hang soon after the first",
  async () => {
    const group = await deploy("steady");
    const [holder, spare] = [holderOf(group), await spareOf(group)];
    const isEnded = ({ id }: Guest) =>
      site.lab.calls.some(({ action, params }) => action === "SetInstanceHealth" && params.InstanceId === id);

    const heal = await site.guests.partition(holder, spare);
    await spare.waitForConsole(/is out of reach, but alive/);
    await site.lab.waitFor("its word", () =>
      site.lab.groups(group.tagsOf())[0]!.tags["berth:state:spare"]!.includes("unhealthy"),
    );
    expect((await group.berth("status", "steady")).stdout).toContain("is not watching");
    await heal();
    await spareOf(group);

    holder.faults.bootDelay = VERDICT_MS;
    await holder.reboot();
    await sleep(VERDICT_MS);
    await answerFrom(group, holder);
    await spareOf(group);
    expect(isEnded(holder)).toBe(false);

    freeze(site.lab, holder);
    await answerFrom(group, spare);
    const next = await spareOf(group);
    const thaw = freeze(site.lab, spare);
    await next.waitForConsole(/it is silent, but this server was replaced only minutes ago/);
    thaw();
    expect(isEnded(spare)).toBe(false);
  },
);

test.concurrent(
  "a stopped spare is prepared once, takes over, and goes with a group that is scaled to zero",
  async () => {
    const group = await deploy("stopped", { standby: "stopped", prepare: "echo prepared >>/var/lib/prepared" });
    const { lab, guests } = site;
    const stoppedSpare = () =>
      lab.waitFor("a stopped spare", () =>
        lab.groups(group.tagsOf())[0]?.pool?.members.find(({ state }) => state === "Warmed:Stopped"),
      );
    const spare = guests.get((await stoppedSpare()).instanceId);
    expect(spare.machine.instance.state).toBe("stopped");
    expect((await group.status()).servers[0]).toMatchObject({
      health: "up",
      otherInstances: [],
      autoScalingGroups: [{ spares: [{ id: spare.id, state: "stopped" }] }],
    });

    await lab.call("autoscaling", "SetInstanceHealth", { InstanceId: group.holder("a"), HealthStatus: "Unhealthy" });
    await answerFrom(group, spare);
    expect(await spare.run("cat /var/lib/prepared")).toBe("prepared");
    await stoppedSpare();

    const AutoScalingGroupName = lab.groups(group.tagsOf())[0]!.name;
    await lab.call("autoscaling", "SetDesiredCapacity", { AutoScalingGroupName, DesiredCapacity: 0 });
    await lab.waitFor("every instance to go", () => imagesOf(group).length === 0);

    expect((await group.berth("roll", "--yes")).code).toBe(0);
    await stoppedSpare();
  },
);

if (IS_THOROUGH) {
  test.concurrent(
    "a server that is relaunched out of turn does not get its old spare, and one that retires keeps none",
    async () => {
      const group = await deploy("skipped", {
        servers: ["a", "b"],
        standby: "stopped",
        instanceType: "c5.large",
        fallbackInstanceTypes: ["c6i.large"],
      });
      const [old] = await site.lab.waitFor("b's spare", () => {
        const members = site.lab.groups(group.tagsOf("b"))[0]!.pool?.members;
        return members?.[0]?.state === "Warmed:Stopped" ? sparesOf(site.lab, group.tagsOf("b")) : undefined;
      });

      const { type, zone } = site.lab.world.instances.get(old!)!;
      site.lab.world.noCapacity.push({ type, zone });
      group.use("v2");
      expect((await group.roll("--server", "b")).result).toMatchObject({
        code: 0,
        stdout: expect.stringContaining(`terminating its spare ${old}`),
      });

      expect(await group.serving()).toEqual({ a: "v1", b: "v2" });
      const [next] = await site.lab.waitFor("a new spare", () => {
        const spares = sparesOf(site.lab, group.tagsOf("b"));
        return spares.length > 0 ? spares : undefined;
      });
      expect(site.lab.world.instances.get(next!)).toMatchObject({ imageId: site.images.v2, type: "c6i.large" });

      group.use("v1", { b: "v2" });
      await group.tf.apply();
      group.generate({ servers: ["a"], retired: ["b"] });
      await group.tf.apply();
      expect(site.lab.instances(group.tagsOf("b"))).toEqual([]);
    },
  );

  test.concurrent(
    "on real systemd, a spare hears its server through a reboot, and takes over from a hang",
    async () => {
      const real = await startSite({ timing: { statusCheck: Infinity } });
      try {
        const { lab, guests } = real;
        await useSystemd(guests);
        const spec = {
          name: "real",
          instanceType: "t3.small",
          servers: ["a"],
          standby: "running",
          rollout: SERVICE.rollout,
        } as const;
        const inputs = { ami_id: real.images.v1, subnet_ids: { a: real.network.privateSubnetIds[0] } };
        await new Module(lab, spec, inputs).tf.apply();
        const tags = { "berth:group": "real" };
        const spare = await watchingSpare(lab, guests, tags);
        const holder = guests.all().find((guest) => guest !== spare)!;

        holder.faults.bootDelay = VERDICT_MS;
        await holder.reboot();
        await lab.waitFor(
          "the next ping",
          async () => (await holder.tryRun("systemctl is-active 'attach-eni-pulse@*'")).code === 0,
        );
        await sleep(3000);
        expect(spare.console).not.toContain("ended");

        const thaw = freeze(lab, holder);
        await spare.waitForConsole(new RegExp(`ended ${holder.id}, which is silent[^]*step watch`)).finally(thaw);
      } finally {
        await real.stop();
      }
    },
  );
}

// By itself, since a roll that halts interrupts the provider, which all share.
test("no roll, rollback or destroy leaves a spare behind, or draws one of another image", async () => {
  const group = await deploy("rolled", { rollout: { ...SERVICE.rollout, rollback: true } });
  const settlesOn = async (image: string) => {
    await spareOf(group);
    await site.lab.waitFor(`two of ${image}`, () => imagesOf(group).join() === `${image},${image}`);
    expect(await group.serving()).toEqual({ a: image });
  };
  const spare = await spareOf(group);

  group.use("v2");
  const rolled = await group.roll();
  expect(rolled.result).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(`Instances to terminate:[^]*${spare.id}`),
  });
  await settlesOn("v2");

  group.use("unhealthy");
  expect((await group.roll()).result.code).toBe(1);
  await settlesOn("v2");

  group.use("v2");
  await group.tf.apply();
  await group.tf.destroy();
  expect(imagesOf(group)).toEqual([]);
});

test("the roles allow every call that was made, and no agent crashed", async () => {
  expect(await permissions.refused()).toEqual([]);
  expect(
    site.guests.all().flatMap(({ console }) => console.match(/.*(the command|line \d+|unbound).*/g) ?? []),
  ).toEqual([]);
});
