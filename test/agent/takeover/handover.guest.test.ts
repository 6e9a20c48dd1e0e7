import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { publicIpOf, type Target } from "../../lab";
import { spyOnCommands } from "../spies";
import { Rig } from "./rig";
import type { Server } from "./server";
import { DATA, PORT, PROXY, STORE } from "./specs";

// Handovers that Auto Scaling or Terraform sets off, with nothing of the test's in between.

let rig: Rig;
let proxy: Server;
let store: Server;

beforeAll(async () => {
  rig = await Rig.start();
  await rig.deploy({ ...PROXY, egressInterface: "egress2", alarm: {} }, { ...STORE, alarm: {} });
  [proxy, store] = [rig.server("proxy"), rig.server("store")];
});
afterAll(() => rig?.lab.stop());
afterEach(async () => {
  rig.liftFaults();
  expect(rig.promises.collect()).toEqual([]);
  expect(await rig.permissions.refused()).toEqual([]);
});

test("a replacement that boots while the old instance holds both ENIs moves them, and only then enters service", async () => {
  const { lab, guests } = rig;
  const old = await proxy.inService();
  const elasticIps = proxy.enis.map((eni) => publicIpOf(lab.world, eni)!);
  let heldAtLaunch: unknown;
  rig.preparations.set(proxy.groupOf(old).name, () => (heldAtLaunch = proxy.holders));
  // An agent that still ran could hand them back before the replacement has booted.
  rig.untilLifted(old.hang());
  rig.untilLifted(lab.stickShutdown(old.id));
  const span = lab.mark();
  lab.impair(old.id);
  await lab.call("autoscaling", "SetInstanceHealth", {
    InstanceId: old.id,
    HealthStatus: "Unhealthy",
    ShouldRespectGracePeriod: false,
  });
  const successor = await proxy.inService();

  expect(heldAtLaunch).toEqual([old.id, old.id]);
  const attached = span.events.filter(({ kind, state, of, id }) => {
    return (
      kind === "interface" && state === "attached" && of === successor.id && proxy.enis.some((eni) => eni.id === id)
    );
  });
  const hook = span.writes.find(({ params }) => params.LifecycleHookName === "berth-launch")!;
  expect(attached.map(({ seq }) => seq < hook.seq)).toEqual([true, true]);
  for (const address of elasticIps) expect((await guests.client.get(address, PORT))?.body).toBe(`a ${successor.id}`);
  const egress = proxy.enis.find(({ tags }) => tags["berth:interface"] === "egress2")!;
  expect(await successor.run('curl -sm 20 "http://$LAB_ECHO"')).toBe(publicIpOf(lab.world, egress));
});

test("after an image change a client finds the new instance at the same address, with the same file", async () => {
  const { client } = rig.guests;
  const [address] = store.addresses as [string];
  const old = await store.inService();
  await old.run(`echo -n 'written before' >${DATA}/file`);
  const watch = client.watch(address, PORT);
  await rig.terraform.apply({ vars: { ami_id: rig.network.images[1] } });
  const successor = await store.inService();
  const bodies = (await watch.stop()).flatMap(({ body }) => body ?? []);

  expect(successor.machine.instance.imageId).toBe(rig.network.images[1]);
  expect(bodies.filter((body, index) => body !== bodies[index - 1])).toEqual([`a ${old.id}`, `a ${successor.id}`]);
  expect((await client.get(address, PORT, "/file"))?.body).toBe("written before");
  expect(store.groups).toHaveLength(1);
  expect((await rig.terraform.plan()).changes).toEqual({});
});

test("user data holds the vendored loader, and the server runs the vendored agent, less their comments and layout", async () => {
  const guest = proxy.serving!;
  const codeOf = (file: string) =>
    readFileSync(rig.terraform.path("proxy", file), "utf8")
      .split("\n")
      .map((line) => line.replace(/^ +/, ""))
      .filter((line) => line && !line.startsWith("#"))
      .join("\n") + "\n";
  const [loader, agent] = [codeOf("loader.sh"), codeOf("attach-eni.sh")];

  expect(agent).toContain("PutMetricData");
  expect(gunzipSync(guest.machine.userData).toString().slice(-loader.length)).toBe(loader);
  expect((await guest.run("cat /usr/local/sbin/attach-eni; echo .")).endsWith(`${agent}.`)).toBe(true);
});

test("a change of target group moves the registration, though the old instance knows only the old one", async () => {
  const [{ groupArn, id }] = rig.lab.world.targets as [Target];
  const arn = await rig.lab.targetGroup(rig.network);
  const root = readFileSync(rig.terraform.path("store.tf.json"), "utf8");
  await rig.terraform.write({ "store.tf.json": root.replace(groupArn, arn) }).apply();
  await store.inService();

  expect(rig.lab.world.targets).toMatchObject([{ groupArn: arn, id }]);
});

test("no credential is on a command line, in an environment, in the agent's files or on the console", async () => {
  const guest = await rig.server("store").launch({ faults: { bootDelay: Infinity } });
  await spyOnCommands(guest);
  guest.faults.bootDelay = 0;
  await guest.reboot();
  await store.inService(guest);
  const seen = await guest.run("cat /var/log/commands /var/lib/berth/* /etc/berth/* /run/berth/*");

  expect(seen).toMatch(/curl .*security-credentials[^]*python3 -I/);
  for (const secret of [...Object.values(guest.machine.credentials!), "X-aws-ec2-metadata-token:"]) {
    expect((seen + guest.console).includes(secret)).toBe(false);
  }
});

test("a destroy takes the server out of its target group, although it releases the Elastic IP first", async () => {
  const { lab } = rig;
  await rig.deploy({ ...PROXY, name: "front", targets: { web: { port: PORT } } });
  const front = rig.server("front");
  const { addresses } = front;
  await front.inService();
  const isReleased = () => ![...lab.world.addresses.values()].some(({ tags }) => tags["berth:group"] === "front");
  rig.untilLifted(
    lab.inject({ kind: "hold", action: "UpdateAutoScalingGroup", until: () => lab.waitFor("the release", isReleased) }),
  );
  await rig.terraform.destroy();

  expect(lab.world.targets.filter(({ id, state }) => addresses.includes(id) && state !== "draining")).toEqual([]);
});
