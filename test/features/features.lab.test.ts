import type { Spec } from "../../src";
import { addressOf, interfacesOf, Lab, type Network, type Params, standInAgent, volumesOf } from "../lab";
import { AWS_EBS_KEY } from "../lab/aws/encryption";
import { variants } from "../support/thorough";
import { Deployment } from "./deployment";
import { createPolicy, createRouteTable, createVolume, routesOf, statementsOf } from "./surroundings";

const ZONES = `
resource "aws_route53_zone" "public" {
  name = "example.com"
}
resource "aws_route53_zone" "private" {
  name = "example.internal"
  vpc {
    vpc_id = var.vpc_id
  }
}
variable "vpc_id" {}
output "zones" {
  value = { public = aws_route53_zone.public.zone_id, private = aws_route53_zone.private.zone_id }
}`;
const TOPIC = "arn:aws:sns:us-east-1:123456789012:pager";

let lab: Lab;
let net: Network;
let zones: { public: string; private: string };
let keyArn: string;
let boundaryArn: string;
let snapshotId: string;

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent(), timing: { shutdown: 100 } });
  net = await lab.network({ ipv6: true });
  const dns = lab.workspace({ "main.tf": ZONES });
  await dns.apply({ vars: { vpc_id: net.vpcId } });
  ({ zones } = await dns.outputs());
  keyArn = (await lab.call("kms", "CreateKey")).KeyMetadata.Arn;
  boundaryArn = await createPolicy(lab, "boundary");
  const VolumeId = await createVolume(lab, { AvailabilityZone: net.zones[0] });
  ({ snapshotId } = await lab.call("ec2", "CreateSnapshot", { VolumeId }));
});
afterAll(() => lab.stop());

const publish = (Name: string, Value: string) =>
  lab.call("ssm", "PutParameter", { Name, Value, Type: "String", Overwrite: true });

const CASES = variants(
  [
    { mode: "instance", form: "stack" },
    { mode: "autoscaling", form: "module" },
  ],
  [
    { mode: "instance", form: "module" },
    { mode: "autoscaling", form: "stack" },
  ],
);

describe.each(CASES.map((it, index) => ({ ...it, index })))("in $mode mode, a $form", ({ mode, form, index }) => {
  const name = `${mode}-${form}`;
  const fixedIps = [3, 1, 2].map((offset) => `10.0.0.${10 * (index + 1) + offset}`);
  const ofServer = (server: string) => ({ "berth:group": name, "berth:server": server });
  const instanceOf = (server: string) => lab.instances(ofServer(server)).find(({ state }) => state === "running")!;
  const eniOf = (server: string, part: string) => lab.interfaces({ ...ofServer(server), "berth:interface": part })[0]!;
  let deployment: Deployment;
  let spec: Spec;
  let outputs: Params;
  let state: Params;
  let tables: { a: string; b: string };
  let fixedIpv6s: string[];

  /** What the provider read back from AWS, for each resource of a type. */
  const stored = (type: string): Params[] =>
    state.resources
      .filter((resource: Params) => resource.mode === "managed" && resource.type === type)
      .flatMap((resource: Params) => resource.instances.map((instance: Params) => instance.attributes));

  beforeAll(async () => {
    await publish(`/images/${name}`, net.images[0]!);
    tables = { a: await createRouteTable(lab, net), b: await createRouteTable(lab, net) };
    const { subnetSet } = await lab.call("ec2", "DescribeSubnets", { SubnetId: [net.subnetIds[0]] });
    const prefix = subnetSet[0].ipv6CidrBlockAssociationSet[0].ipv6CidrBlock.split("/")[0];
    fixedIpv6s = [`${prefix}${index + 1}9`, `${prefix}${index + 1}1`];
    spec = {
      name,
      mode,
      instanceType: "m5.large",
      amiSsmParameter: `/images/${name}`,
      protect: false,
      tags: { Team: "edge" },
      servers: {
        a: {
          subnetId: net.subnetIds[0],
          interfaces: { main: { privateIp: fixedIps[0], secondaryIps: fixedIps.slice(1), ipv6Addresses: fixedIpv6s } },
          volumes: { data: { snapshotId } },
        },
        b: {
          subnetId: net.subnetIds[1],
          tags: { Name: "bee", On: "instance" },
          rootVolumeTags: { On: "root" },
          interfaces: { main: { description: "Front", tags: { On: "interface" }, elasticIpTags: { On: "address" } } },
          volumes: { log: { tags: { On: "volume" } } },
        },
      },
      interfaces: { main: { elasticIp: true, ipv6: true, sourceDestCheck: false }, pool: { secondaryIpCount: 2 } },
      volumes: {
        data: { sizeGib: 20, iops: 4000, throughput: 250, kmsKeyArn: keyArn, snapshots: { everyHours: 6, keep: 4 } },
        log: { sizeGib: 8, type: "io2", iops: 400 },
      },
      rootVolume: { sizeGib: 30, kmsKeyArn: keyArn },
      dns: {
        outside: { name: "{server}.{group}.example.com", zoneId: zones.public, public: true, ttl: 60 },
        inside: { name: "{server}.{group}.example.internal", zoneId: zones.private, interface: "pool" },
      },
      routes: {
        far: { destination: "192.168.0.0/16", routeTableIds: tables },
        six: { destination: "2001:db8::/32", servers: ["a"], routeTableIds: { a: tables.a } },
      },
      ingress: [
        { fromPort: 2379, toPort: 2380, members: true },
        { protocol: "icmp", cidr: "::/0" },
        { port: 22, securityGroupId: net.securityGroupId },
      ],
      sessionManager: true,
      permissionsBoundaryArn: boundaryArn,
      placementGroup: "spread",
      tenancy: "dedicated",
      detailedMonitoring: true,
      recovery: mode === "instance",
      alarm: { actions: [TOPIC] },
    };
    deployment = new Deployment(lab, form);
    outputs = await deployment.apply(spec);
    state = await deployment.tf.state();
  });

  test("gives an interface several addresses, and keeps the primary one first", () => {
    expect(eniOf("a", "main")).toMatchObject({ privateIps: fixedIps, sourceDestCheck: false });
    expect(eniOf("a", "main").ipv6s.toSorted()).toEqual(fixedIpv6s.toSorted());
    expect(eniOf("b", "main")).toMatchObject({ ipv6s: [expect.any(String)], primaryIpv6: true });
    expect(eniOf("b", "pool").privateIps).toHaveLength(3);
    expect(outputs.private_ips).toMatchObject({
      a: { main: fixedIps[0] },
      b: { pool: eniOf("b", "pool").privateIps[0] },
    });
    expect(outputs.ipv6_addresses).toEqual({ a: { main: fixedIpv6s[0] }, b: { main: eniOf("b", "main").ipv6s[0] } });
    expect(interfacesOf(lab.world, instanceOf("a").id).slice(-2)).toEqual([eniOf("a", "main"), eniOf("a", "pool")]);
  });

  test("points public and private records at each server's interfaces", () => {
    const records = stored("aws_route53_record").map((it) => [it.zone_id, it.name, it.type, it.ttl, ...it.records]);
    const wanted = ["a", "b"].flatMap((server) => [
      [zones.public, `${server}.${name}.example.com`, "A", 60, outputs.public_ips[server].main],
      [zones.public, `${server}.${name}.example.com`, "AAAA", 60, outputs.ipv6_addresses[server].main],
      [zones.private, `${server}.${name}.example.internal`, "A", 300, eniOf(server, "pool").privateIps[0]],
    ]);
    expect(records.sort()).toEqual(wanted.sort());
    expect(outputs.dns_names.b.inside).toBe(`b.${name}.example.internal`);
  });

  test("points routes at the pinned interfaces", async () => {
    const [a, b] = [eniOf("a", "main").id, eniOf("b", "main").id];
    expect(await routesOf(lab, tables.a)).toEqual({ "192.168.0.0/16": a, "2001:db8::/32": a });
    expect(await routesOf(lab, tables.b)).toEqual({ "192.168.0.0/16": b });
  });

  test("makes volumes of the given type, speed, key and source", () => {
    expect(volumesOf(lab.world, instanceOf("a").id).sort((x, y) => x.sizeGib - y.sizeGib)).toMatchObject([
      { id: outputs.volume_ids.a.log, type: "io2", iops: 400, encrypted: true },
      { id: outputs.volume_ids.a.data, type: "gp3", iops: 4000, throughput: 250, kmsKeyId: keyArn, snapshotId },
      { root: true, sizeGib: 30, kmsKeyId: keyArn },
    ]);
    expect(lab.world.volumes.get(outputs.volume_ids.b.data)!.snapshotId).toBeUndefined();
  });

  test("schedules snapshots of just the volumes that ask for them", () => {
    const [{ state, policy_details: details }, ...others] = stored("aws_dlm_lifecycle_policy") as [Params];
    expect([state, others]).toEqual(["ENABLED", []]);
    expect(details[0].schedule).toMatchObject([{ create_rule: [{ interval: 6 }], retain_rule: [{ count: 4 }] }]);
    const matched = lab.volumes(details[0].target_tags).map(({ id }) => id);
    expect(matched.sort()).toEqual([outputs.volume_ids.a.data, outputs.volume_ids.b.data].sort());
  });

  test("lets members reach each other", () => {
    const [own] = eniOf("a", "main").securityGroupIds;
    expect(eniOf("b", "pool").securityGroupIds).toEqual([own]);
    const rules = stored("aws_vpc_security_group_ingress_rule").map((it) => [
      it.ip_protocol,
      it.from_port,
      it.to_port,
      it.referenced_security_group_id ?? it.cidr_ipv6,
    ]);
    expect(rules.sort()).toEqual([
      ["icmpv6", -1, -1, "::/0"],
      ["tcp", 22, 22, net.securityGroupId],
      ["tcp", 2379, 2380, own],
    ]);
  });

  test("bounds its roles, and allows Session Manager, the metric and the key that the agent needs", async () => {
    expect(stored("aws_iam_role").map((role) => role.permissions_boundary)).toEqual([boundaryArn, boundaryArn]);
    const [profile] = stored("aws_iam_instance_profile");
    expect(instanceOf("a").profileArn).toBe(profile!.arn);
    const statements = await statementsOf(lab, profile!.role);
    const resourcesFor = (action: string) =>
      statements.filter(({ Action }) => Action.includes(action)).flatMap(({ Resource }) => Resource);
    expect(resourcesFor("ssmmessages:OpenDataChannel")).toEqual(["*"]);
    expect(resourcesFor("cloudwatch:PutMetricData")).toEqual(["*"]);
    expect(resourcesFor("kms:CreateGrant").sort()).toEqual(mode === "autoscaling" ? [keyArn, AWS_EBS_KEY].sort() : []);
  });

  test("launches with the placement, tenancy and monitoring of the spec", () => {
    expect(instanceOf("b").request).toMatchObject({
      Placement: { GroupName: "spread", Tenancy: "dedicated" },
      Monitoring: { Enabled: "true" },
      MetadataOptions: { HttpTokens: "required" },
    });
  });

  test("puts a part's own tags on that part alone", () => {
    const { id, tags } = instanceOf("b");
    const eni = eniOf("b", "main");
    expect(tags).toMatchObject({ Name: "bee", On: "instance", Team: "edge" });
    expect(eni).toMatchObject({ description: "Front", tags: { On: "interface", Team: "edge" } });
    expect(addressOf(lab.world, eni)!.tags.On).toBe("address");
    expect(
      volumesOf(lab.world, id)
        .map((volume) => volume.tags.On)
        .sort(),
    ).toEqual(["root", "volume", undefined]);
  });

  test("raises an alarm for a silent server, and recovers an instance", () => {
    const alarms = stored("aws_cloudwatch_metric_alarm").filter(({ alarm_name }) => alarm_name.includes("-a-"));
    const identity = {
      dimensions: { Group: name, Server: "a", Deployment: instanceOf("a").tags["berth:deployment"] },
      treat_missing_data: "breaching",
      alarm_actions: [TOPIC],
    };
    const recovery = {
      dimensions: { InstanceId: instanceOf("a").id },
      alarm_actions: ["arn:aws:automate:us-east-1:ec2:recover"],
    };
    expect(alarms).toMatchObject(mode === "instance" ? [identity, recovery] : [identity]);
  });

  test("rolls to a new value of the image's parameter, and keeps every address", async () => {
    expect(instanceOf("a").imageId).toBe(net.images[0]);
    await publish(`/images/${name}`, net.images[1]!);
    if (mode === "instance") {
      expect((await deployment.tf.tryPlan()).stderr).toMatch(/takes down servers a, b/);
      spec.rollout = { allowAllAtOnce: true };
    }
    expect(await deployment.apply(spec)).toEqual(outputs);
    expect([instanceOf("a").imageId, instanceOf("b").imageId]).toEqual([net.images[1], net.images[1]]);
    expect(eniOf("a", "main")).toMatchObject({
      sourceDestCheck: false,
      attachment: { instanceId: instanceOf("a").id },
    });
  });

  test("leaves nothing behind when it is destroyed", async () => {
    await deployment.tf.destroy({ timeoutMs: 300_000 });
    const ours = { "berth:group": name };
    expect([lab.instances(ours), lab.interfaces(ours), lab.volumes(ours), lab.groups(ours)].flat()).toEqual([]);
    expect(await routesOf(lab, tables.a)).toEqual({});
  });
});
