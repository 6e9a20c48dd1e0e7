import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import { type NetworkInterface, publicIpOf } from "../../lab";
import { OldFleet } from "./old-fleet";
import { Rig } from "./rig";
import { PORT, SERVICE } from "./specs";

// A fleet of proxies that Berth did not make moves in with takeOverFrom. The tests follow one another.

const SERVERS = ["a", "b"];

let rig: Rig;
let fleet: OldFleet;

beforeAll(async () => {
  rig = await Rig.start();
  fleet = await OldFleet.create(rig, SERVERS);
  const interfacesOf = (server: string) =>
    Object.fromEntries(fleet.enisOf(server).map(({ id }, index) => [`egress${index + 1}`, { id }]));
  await rig.write({
    ...SERVICE,
    name: "proxy",
    servers: Object.fromEntries(SERVERS.map((server) => [server, { interfaces: interfacesOf(server) }])),
    interfaces: { egress1: { elasticIp: true }, egress2: { elasticIp: true } },
    takeOverFrom: Object.fromEntries(SERVERS.map((server) => [server, [fleet.groupOf(server).name]])),
  });
});
afterAll(() => rig?.lab.stop());
afterEach(() => rig.liftFaults());

const elasticIpOf = (eni: NetworkInterface): string => publicIpOf(rig.lab.world, eni)!;

test("the old fleet's replacement is healthy and carries no traffic if it boots while the ENIs are held", async () => {
  const { lab, guests } = rig;
  const group = fleet.groupOf("a");
  const [{ instanceId: old }] = group.members as [(typeof group.members)[0]];
  const unstick = rig.untilLifted(lab.stickShutdown(old));
  await fleet.terminate(old);
  const replacement = await lab.waitFor("a replacement", () =>
    group.members.find(({ state }) => state === "InService"),
  );
  await guests.get(replacement.instanceId).waitForConsole(/boot script done/);
  unstick();
  await lab.waitFor("the old instance to go", () => fleet.enisOf("a").every(({ attachment }) => !attachment));

  expect(replacement).toMatchObject({ state: "InService", healthy: true });
  expect(await guests.client.get(elasticIpOf(fleet.enisOf("a")[0]!), PORT)).toBeUndefined();

  await fleet.terminate(replacement.instanceId);
  await fleet.serving();
});

test("the fleet moves in one server at a time, with its Elastic IPs", async () => {
  const { lab, guests } = rig;
  await fleet.serving();
  const enis = SERVERS.flatMap((server) => fleet.enisOf(server));
  const addresses = enis.map(elasticIpOf);
  const deleteOnTermination = (DeleteOnTermination: boolean) =>
    lab.call("ec2", "ModifyNetworkInterfaceAttribute", {
      NetworkInterfaceId: enis[0]!.id,
      Attachment: { AttachmentId: enis[0]!.attachment!.id, DeleteOnTermination },
    });
  await deleteOnTermination(true);
  const span = lab.mark();
  const apply = rig.terraform.tryApply();

  // Scaling the old group down would delete this ENI, so nothing happens until the flag is cleared.
  const warning = `waiting for ${enis[0]!.id}: it would be deleted with`;
  await lab.waitFor("the warning", () => guests.all().some(({ console }) => console.includes(warning)), 600_000);
  expect(span.writes.filter(({ caller }) => caller.startsWith("i-"))).toEqual([]);
  const watches = SERVERS.map((server) => guests.client.watch(elasticIpOf(fleet.enisOf(server)[0]!), PORT));
  await deleteOnTermination(false);
  expect(await apply).toMatchObject({ code: 0 });
  const successors = await Promise.all(SERVERS.map((server) => rig.server("proxy", server).inService()));

  const [a, b] = (await Promise.all(watches.map((watch) => watch.stop()))).map((samples) => ({
    lastOld: samples.findLast(({ body }) => body?.startsWith("old"))!.at,
    firstNew: samples.find(({ body }) => body && !body.startsWith("old"))?.at ?? Date.now(),
  }));
  expect(a!.firstNew).toBeLessThan(b!.lastOld);
  expect(enis.map(elasticIpOf)).toEqual(addresses);
  for (const [index, address] of addresses.entries()) {
    expect((await guests.client.get(address, PORT))?.body).toContain(successors[Math.floor(index / 2)]!.id);
  }
  expect(SERVERS.map((server) => fleet.groupOf(server))).toMatchObject(SERVERS.map(() => ({ min: 0, desired: 0 })));
  expect(rig.promises.collect()).toEqual([]);
  expect((await rig.terraform.plan()).changes).toEqual({});
});

test("the role reaches the named groups and their instances, and no others", async () => {
  const { permissions } = rig;
  const foreign = permissions.accesses.filter(
    ({ resource, tags }) => !/^\*$|:document\//.test(resource) && !tags["berth:deployment"],
  );
  const unnamed = foreign.map((access) => ({
    ...access,
    resource: access.resource.replace("autoScalingGroupName/old", "autoScalingGroupName/other"),
    tags: { "aws:autoscaling:groupName": "other" },
  }));

  expect(new Set(foreign.map(({ action }) => action))).toEqual(
    new Set(["autoscaling:UpdateAutoScalingGroup", "ec2:DetachNetworkInterface"]),
  );
  expect(await permissions.refused()).toEqual([]);
  expect(await permissions.refused(unnamed)).toHaveLength(unnamed.length);
});

test("a server is replaced as usual once the old groups are deleted", async () => {
  for (const server of SERVERS) {
    const params = { AutoScalingGroupName: fleet.groupOf(server).name, ForceDelete: true };
    await rig.lab.call("autoscaling", "DeleteAutoScalingGroup", params);
  }
  const server = rig.server("proxy");
  const old = await server.inService();

  expect(await server.replace()).not.toBe(old);
});
