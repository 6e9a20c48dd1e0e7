import { existsSync, readdirSync, rmSync } from "node:fs";
import { parse } from "yaml";
import { expectEmptyPlan } from "../features/deployment";
import {
  createAddress,
  createInterface,
  createProfile,
  createRouteTable,
  createSecurityGroup,
  tagged,
} from "../features/surroundings";
import { type Instance, interfacesOf, Lab, type Network, volumesOf } from "../lab";
import { berthIn } from "./command";
import { attach, identityOf, launch, launchGroup } from "./estate";
import { Root } from "./root";

let lab: Lab;
let net: Network;

beforeAll(async () => {
  lab = await Lab.start({
    timing: { shutdown: 100, second: 50 },
    quirks: { pageSize: 2, replySeed: 1 },
    // In place of the agent's word to berth roll, from the instances that Berth launches.
    hypervisor: {
      async launch({ instance }) {
        if (instance.tags["berth:group"])
          instance.console += `${new Date().toISOString().slice(0, 19)}Z berth state=ready\n`;
      },
    },
  });
  net = await lab.network({ ipv6: true });
});
afterEach(() => void (lab.quirks.manyInterfaces = false));
afterAll(() => lab.stop());

describe("instances that stand alone", () => {
  const ODD_TAG = { "<<": '${not_code} "quoted" null', Empty: "" };
  const servers: Instance[] = [];
  let root: Root;
  let report: string;
  let before: unknown[];
  let arns: { console: string; api: string; canary: string };

  beforeAll(async () => {
    const { instanceProfile } = await createProfile(lab, "licence");
    const backend = await createSecurityGroup(lab, net, "backend");
    arns = {
      console: await lab.targetGroup({ vpcId: net.vpcId, type: "instance" }),
      api: await lab.targetGroup({ vpcId: net.vpcId, type: "ip" }),
      canary: await lab.targetGroup({ vpcId: net.vpcId, type: "instance" }),
    };
    const register = (TargetGroupArn: string, Id: string, Port: number) =>
      lab.call("elasticloadbalancing", "RegisterTargets", { TargetGroupArn, Targets: [{ Id, Port }] });

    for (const [zone, name] of ["a", "b"].entries()) {
      const shared = { Team: "tools" };
      const eth0 = { DeviceIndex: 0, SubnetId: net.subnetIds[zone], SecurityGroupId: [net.securityGroupId] };
      const instance = await launch(
        lab,
        net,
        {
          KeyName: "operators",
          EbsOptimized: true,
          IamInstanceProfile: { Name: instanceProfile },
          UserData: btoa("#!/bin/sh\necho hunter2"),
          NetworkInterface: [{ ...eth0, SecondaryPrivateIpAddressCount: 2, Ipv6AddressCount: 2 }],
          BlockDeviceMapping: [
            { DeviceName: "/dev/xvda", Ebs: { VolumeSize: 16, DeleteOnTermination: false } },
            { DeviceName: "/dev/sdf", Ebs: { VolumeSize: 50, VolumeType: "gp3", Iops: 4000, Encrypted: true } },
            { DeviceName: "/dev/sdg", Ebs: { VolumeSize: 10 + zone, DeleteOnTermination: false } },
          ],
          TagSpecification: [
            ...tagged("volume", { ...shared, Backup: "daily" }),
            ...tagged("network-interface", shared),
          ],
        },
        { Name: `licence-${name}`, ...shared, ...ODD_TAG },
      );
      const [main] = interfacesOf(lab.world, instance.id);
      await createAddress(lab, { NetworkInterfaceId: main!.id }, { ...shared, Name: "on the vendor's list" });
      await createAddress(lab, { NetworkInterfaceId: main!.id, PrivateIpAddress: main!.privateIps[1] }, shared);
      const params = { SubnetId: net.privateSubnetIds[zone], SecurityGroupId: [net.securityGroupId, backend] };
      const NetworkInterfaceId = await createInterface(lab, { ...params, Description: "To the database" }, shared);
      await lab.call("ec2", "ModifyNetworkInterfaceAttribute", {
        NetworkInterfaceId,
        SourceDestCheck: { Value: false },
      });
      await attach(lab, instance, NetworkInterfaceId, 2);
      await register(arns.console, instance.id, 8080);
      await register(arns.api, lab.world.interfaces.get(NetworkInterfaceId)!.privateIps[0]!, 9000);
      servers.push(instance);
    }
    await register(arns.canary, servers[1]!.id, 8081);
    await lab.call("ec2", "CreateRoute", {
      RouteTableId: await createRouteTable(lab, net),
      DestinationCidrBlock: "192.168.0.0/16",
      NetworkInterfaceId: interfacesOf(lab.world, servers[0]!.id)[1]!.id,
    });

    before = servers.map((instance) => identityOf(lab, instance));
    root = new Root(lab, "licence");
    report = await root.adopt("--tag", "Name=licence-*", "--tag", "Team=tools");
  });

  test("get a spec that generates the module that was written, and a root that is formatted", async () => {
    expect(root.generate()).toEqual([]);
    expect(parse(root.read("berth.yaml"))).toMatchObject({
      mode: "instance",
      role: "licence-role",
      tags: { Team: "tools" },
      interfaces: { main: { elasticIp: true, ipv6: true, protect: true }, eth2: { sourceDestCheck: false } },
      servers: { a: { tags: ODD_TAG }, b: {} },
    });
    const targets = Object.values(parse(root.read("berth.yaml")).targets);
    expect(targets).toContainEqual({ port: 8081, type: "instance", servers: ["b"] });
    expect(await root.tf.run(["fmt", "-check", "-diff"])).toMatchObject({ code: 0, stdout: "" });
  });

  test("have what cannot be carried over listed, and their user data copied nowhere", () => {
    const [main] = interfacesOf(lab.world, servers[0]!.id);
    const second = [...lab.world.addresses.values()].find((it) => it.association?.privateIp === main!.privateIps[1]);
    expect(report).toContain(`a: ${main!.id} also keeps, outside the spec: the Elastic IP ${second!.publicIp}.`);
    expect(report).toContain(`b: ${volumesOf(lab.world, servers[1]!.id).at(-1)!.id} differs from volumes.sdg`);
    expect(report).toContain("a: The route to 192.168.0.0/16");
    expect(report).toContain("a, b: Its user data is not copied");
    expect(report).toContain("a, b: AWS does not know where /dev/sdf is mounted");
    const written = readdirSync(root.tf.dir, { withFileTypes: true }).filter((entry) => entry.isFile());
    expect(written.map(({ name }) => root.read(name)).join()).not.toMatch(/hunter2|IyEvYmluL3No/);
  });

  test("are not written over by a second run", async () => {
    const { code, stderr } = await root.run(servers[0]!.id);
    expect([code, stderr]).toEqual([2, expect.stringContaining("This would overwrite berth.yaml")]);
  });

  test("cannot be replaced by the very first plan while AWS would delete a part with them", async () => {
    root.edit((spec) => (spec.servers.a.amiId = net.images[1]));
    await root.expectRefusal(/run_keep_sh_first/);
    root.edit((spec) => delete spec.servers.a.amiId);
  });

  test("are imported with nothing but tags, and settings and registrations that they already have", async () => {
    const settings = () =>
      lab.volumes().map(({ sizeGib, type, iops, throughput }) => ({ sizeGib, type, iops, throughput }));
    const had = settings();
    // That is how the provider turns on the last snapshot.
    expect(await root.import()).toEqual(["CreateTags", "ModifyVolume", "RegisterTargets"]);
    expect(settings()).toEqual(had);
    expect(servers.map((instance) => identityOf(lab, instance))).toEqual(before);
  });

  test("are protected from a destroy, and from a second adoption", async () => {
    const { stderr } = await root.tf.tryPlan({ args: ["-destroy"] });
    for (const address of ["aws_network_interface.a_main", "aws_eip.b_main[0]", "aws_ebs_volume.a_sdf"]) {
      expect(stderr.replace(/\s+/g, " ")).toContain(`module.licence.${address} has lifecycle.prevent_destroy`);
    }
    expect((await new Root(lab, "again").run(servers[0]!.id)).stderr).toContain(
      "already belongs to the Berth group licence",
    );
  });

  test("cannot be replaced until keep.sh has run", async () => {
    const [main] = interfacesOf(lab.world, servers[0]!.id);
    const data = volumesOf(lab.world, servers[0]!.id).find(({ sizeGib }) => sizeGib === 50)!;
    expect(report).toMatch(new RegExp(`keep\\.sh[^]*${main!.id}[^]*${data.id}`));
    root.edit((spec) => (spec.amiId = net.images[1]));
    await root.expectRefusal(new RegExp(`Error: .* AWS would delete .*${main!.id}.*${data.id}.* Run: sh keep.sh`));

    // Recycling plans with -target, which no guard in the root module sees.
    root.edit((spec) => (spec.amiId = net.images[0]));
    const span = lab.mark();
    expect((await berthIn(lab, root.tf.dir, "roll", "--recycle", "--yes")).output).toContain("DeleteOnTermination");
    expect(span.writes).toEqual([]);
  });

  test("keep every address, volume and target through their first roll", async () => {
    await root.keep();
    await root.tf.apply();
    root.edit((spec) => (spec.amiId = net.images[1]));
    const { code, output } = await berthIn(lab, root.tf.dir, "roll", "--yes");
    expect({ code, output }).toMatchObject({ code: 0 });

    const successors = ["a", "b"].map(
      (server) => lab.instances({ "berth:group": "licence", "berth:server": server })[0]!,
    );
    expect(successors).toMatchObject([{ imageId: net.images[1], tags: ODD_TAG }, { imageId: net.images[1] }]);
    expect(successors.map((instance) => identityOf(lab, instance))).toEqual(before);
    const registered = lab.world.targets.filter(
      ({ groupArn, state }) => groupArn === arns.console && state !== "draining",
    );
    expect(registered.map(({ id }) => id).sort()).toEqual(successors.map(({ id }) => id).sort());
    // The old root disks were set to outlive their instances.
    expect(lab.volumes({ "berth:group": "licence" }).filter(({ attachment }) => !attachment)).toHaveLength(2);
    expect(volumesOf(lab.world, successors[0]!.id).find((it) => it.root)!.attachment!.deleteOnTermination).toBe(true);
    await expectEmptyPlan(root.tf);
  });
});

test("a bare Spot instance from a launch template is imported, and without keep.tf its eth0 is lost", async () => {
  // Not for the servers above: the provider cannot read a secondary interface's attachment in such an account.
  lab.quirks.manyInterfaces = true;
  const LaunchTemplateData = { InstanceMarketOptions: { MarketType: "spot" } };
  await lab.call("ec2", "CreateLaunchTemplate", { LaunchTemplateName: "bare", LaunchTemplateData });
  const instance = await launch(lab, net, {
    SubnetId: net.subnetIds[2],
    LaunchTemplate: { LaunchTemplateName: "bare" },
  });
  const [eth0] = interfacesOf(lab.world, instance.id);
  const root = new Root(lab, "1st");
  const report = await root.adopt(`only=${instance.id}`);
  expect(report).toContain(`only: The public address ${eth0!.lentPublicIp} is only lent`);
  expect(report).toMatch(/no role[^]*Spot instance[^]*lacks them: a launch template/);
  expect(await root.import()).toEqual(["AssociateIamInstanceProfile", "CreateTags"]);

  rmSync(root.tf.path("keep.tf"));
  root.edit((spec) => (spec.amiId = net.images[1]));
  expect((await root.tf.tryApply()).stderr).toMatch(/RunInstances.*InvalidNetworkInterface/);
  await lab.waitFor("AWS to delete eth0", () => !lab.world.interfaces.has(eth0!.id));
});

test("says what to do, and writes nothing, when it cannot read or cannot adopt", async () => {
  const root = new Root(lab, "none");
  const expectFailure = async (message: RegExp, ...args: string[]) => {
    const { code, stderr } = await root.run(...args);
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  };
  await expectFailure(/no instance i-0123 in us-east-1/, "i-0123");
  const { id } = await launchGroup(lab, net, "pair", 2, 2);
  await expectFailure(/group pair holds several instances/, id);
  const lift = lab.inject({ kind: "error", action: "DescribeVolumes", code: "UnauthorizedOperation", status: 403 });
  await expectFailure(/ec2:DescribeVolumes failed.*Allow this action/, id);
  lift();
  expect(existsSync(root.tf.path("berth.yaml"))).toBe(false);
});
