import type { Spec } from "../../src";
import { addressOf, interfacesOf, Lab, type Network, standInAgent, volumesOf } from "../lab";
import { variants } from "../support/thorough";
import { Deployment } from "./deployment";
import { createAddress, createInterface, createProfile, createVolume, statementsOf } from "./surroundings";

let lab: Lab;
let net: Network;

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent(), timing: { shutdown: 100, relaunch: 500 } });
  net = await lab.network({ ipv6: true });
});
afterAll(() => lab.stop());

const common = (name: string) => ({
  name,
  instanceType: "m5.large",
  amiId: net.images[0],
  subnetIds: { a: net.subnetIds[0]! },
});
const instanceOf = (name: string) => lab.instances({ "berth:group": name }).find(({ state }) => state === "running")!;
const heldBy = (id: string) => [...interfacesOf(lab.world, id), ...volumesOf(lab.world, id)].map((part) => part.id);

describe.each(variants(["module"], ["stack"]))("a %s", (form) => {
  test.each(["instance", "autoscaling"] as const)(
    "in %s mode uses what exists, and never destroys it",
    async (mode) => {
      const name = `by-id-${mode}-${form}`;
      const own = { Owner: "network team" };
      const eni = await createInterface(lab, { SubnetId: net.subnetIds[0] }, own);
      const onEni = await createAddress(lab, { NetworkInterfaceId: eni });
      const loose = await createAddress(lab);
      const volume = await createVolume(lab, { AvailabilityZone: net.zones[0] }, own);
      const profile = await createProfile(lab, name);
      const deployment = new Deployment(lab, form);

      const outputs = await deployment.apply({
        ...common(name),
        ...profile,
        mode,
        spot: true,
        sessionManager: true,
        createSecurityGroup: false,
        securityGroupIds: [net.securityGroupId],
        interfaces: { old: { elasticIp: true }, fresh: { elasticIp: true } },
        volumes: { data: { sizeGib: 10 } },
        servers: {
          a: { interfaces: { old: { id: eni }, fresh: { eipAllocationId: loose } }, volumes: { data: { id: volume } } },
        },
      });

      const instance = instanceOf(name);
      const fresh = lab.world.interfaces.get(outputs.network_interface_ids.a.fresh)!;
      expect(heldBy(instance.id)).toEqual(expect.arrayContaining([eni, fresh.id, volume]));
      expect(instance.profileArn).toContain(profile.instanceProfile);
      expect(instance.request.InstanceMarketOptions.MarketType).toBe("spot");
      expect(fresh.securityGroupIds).toEqual([net.securityGroupId]);
      expect(outputs.public_ips.a).toEqual({
        old: lab.world.addresses.get(onEni)!.publicIp,
        fresh: lab.world.addresses.get(loose)!.publicIp,
      });
      expect(await statementsOf(lab, profile.role)).not.toEqual([]);

      // `protect` is on, and has nothing to protect.
      await deployment.tf.destroy({ timeoutMs: 300_000 });
      expect(lab.world.interfaces.has(fresh.id)).toBe(false);
      expect(lab.world.interfaces.get(eni)!.tags).toEqual(own);
      expect(lab.world.volumes.get(volume)!.tags).toEqual(own);
      expect(addressOf(lab.world, lab.world.interfaces.get(eni)!)!.id).toBe(onEni);
      expect(lab.world.addresses.get(loose)).toMatchObject({ id: loose });
      expect(await statementsOf(lab, profile.role)).toEqual([]);
      const { InstanceProfile } = await lab.call("iam", "GetInstanceProfile", {
        InstanceProfileName: profile.instanceProfile,
      });
      expect(InstanceProfile.Roles).toMatchObject([{ RoleName: profile.role }]);
      const { securityGroupInfo } = await lab.call("ec2", "DescribeSecurityGroups", { GroupId: [net.securityGroupId] });
      expect(securityGroupInfo).toHaveLength(1);
    },
  );

  test("keeps the MAC address of a pinned eth0 in autoscaling mode, by destroying first", async () => {
    const name = `pinned-${form}`;
    const spec: Spec = { ...common(name), servers: ["a"], interfaces: { main: { deviceIndex: 0 } } };
    const deployment = new Deployment(lab, form);
    const outputs = await deployment.apply(spec);
    const first = instanceOf(name);

    const span = lab.mark();
    expect(await deployment.apply({ ...spec, amiId: net.images[1] })).toEqual(outputs);
    const second = instanceOf(name);
    expect(second.imageId).toBe(net.images[1]);
    expect(interfacesOf(lab.world, second.id)).toMatchObject([{ mac: outputs.mac_addresses.a.main }]);
    const moments = span.events.filter(({ kind }) => kind === "instance").map(({ id, state }) => `${id} ${state}`);
    expect(moments.filter((moment) => /terminated|running/.test(moment))).toEqual([
      `${first.id} terminated`,
      `${second.id} running`,
    ]);
  });

  test("keeps its identity when it switches modes through retired, there and back", async () => {
    const name = `switch-${form}`;
    const deployment = new Deployment(lab, form);
    const spec = { ...common(name), interfaces: { main: { elasticIp: true } }, volumes: { data: { sizeGib: 10 } } };
    const outputs = await deployment.apply({ ...spec, mode: "instance", servers: ["a"] });
    const identity = [outputs.network_interface_ids.a.main, outputs.volume_ids.a.data];
    const span = lab.mark();

    for (const [from, to, deviceIndex] of [
      ["instance", "autoscaling", 1],
      ["autoscaling", "instance", 0],
    ] as const) {
      await deployment.write({ ...spec, mode: from, servers: [], retired: ["a"] }).apply();
      expect(lab.instances({ "berth:group": name })).toEqual([]);
      expect(await deployment.apply({ ...spec, mode: to, servers: ["a"] })).toEqual(outputs);
      expect(heldBy(instanceOf(name).id)).toEqual(expect.arrayContaining(identity));
      expect(lab.world.interfaces.get(identity[0])!.attachment!.deviceIndex).toBe(deviceIndex);
      expect(lab.groups({ "berth:group": name })).toHaveLength(deviceIndex);
    }
    expect(span.writes.filter(({ action }) => /Address|(Delete|Create)(Volume|NetworkInterface)/.test(action))).toEqual(
      [],
    );
  });
});

test("an interface keeps its primary address, and its server keeps running, as further addresses come and go", async () => {
  const deployment = new Deployment(lab, "module");
  const stages = [
    { secondaryIps: undefined, secondaryIpCount: 0, ipv6: false },
    { secondaryIps: ["10.0.0.9", "10.0.0.5"], secondaryIpCount: 3, ipv6: true },
    { secondaryIps: ["10.0.0.5"], secondaryIpCount: 1, ipv6: true },
    { secondaryIps: undefined, secondaryIpCount: 1, ipv6: true },
  ];
  const kept = new Set<string>();
  for (const { secondaryIps, secondaryIpCount, ipv6 } of stages) {
    await deployment.apply({
      ...common("addresses"),
      mode: "instance",
      interfaces: { fixed: { elasticIp: true }, pool: { secondaryIpCount, ipv6 } },
      servers: { a: { interfaces: { fixed: { privateIp: "10.0.0.7", secondaryIps } } } },
    });
    const { id } = instanceOf("addresses");
    const [fixed, pool] = interfacesOf(lab.world, id);
    expect(fixed!.privateIps).toEqual(["10.0.0.7", ...(secondaryIps ?? [])]);
    expect([pool!.privateIps.length, pool!.ipv6s.length]).toEqual([1 + secondaryIpCount, Number(ipv6)]);
    kept.add([id, fixed!.id, addressOf(lab.world, fixed!)!.publicIp, pool!.id, pool!.privateIps[0]].join());
  }
  expect(kept.size).toBe(1);
});
