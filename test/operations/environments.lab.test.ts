/** One module, called for an environment that its spec does not describe. */
import { gunzipSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { createRouteTable } from "../features/surroundings";
import { addressOf, type Params } from "../lab";
import { Deployment, Hcl, subnetsFor, useLab } from "../scenarios/deployment";
import { variants } from "../support/thorough";

const shared = useLab();
const TOPIC = "arn:aws:sns:us-east-1:123456789012:";
const PROVIDER =
  'provider "aws" {\n  region = "us-east-1"\n  default_tags {\n    tags = { Cost = "42", Team = "all" }\n  }\n}\n';

test.each(variants(["autoscaling"], ["instance"]))(
  "in %s mode, the caller's values take the place of the spec's, and default_tags reach everything",
  async (mode) => {
    const { lab, net } = shared;
    const key = async (): Promise<string> => (await lab.call("kms", "CreateKey")).KeyMetadata.Arn;
    const [production, staging] = [await key(), await key()];
    const spec: Spec = {
      name: `staged-${mode}`,
      mode,
      instanceType: "t3.small",
      servers: { a: { environment: { RACK: "1", SLOT: "2" } } },
      tags: { Team: "edge", Pager: "ops" },
      keyName: "production",
      rootVolume: { sizeGib: 50, kmsKeyArn: production },
      volumes: { data: { sizeGib: 100, kmsKeyArn: production }, log: { sizeGib: 5 } },
      interfaces: { main: { elasticIp: true, secondaryIpCount: 1, secondaryElasticIps: true } },
      ingress: [
        { port: 80, cidr: "10.9.0.0/16" },
        { port: 81, vpc: true },
      ],
      routes: { far: { destination: "192.168.0.0/16" } },
      alarm: { actions: [`${TOPIC}pager`] },
      environment: { PORT: "80", LEVEL: "warn", TRACE: "off", POOL: "9" },
      secrets: { "/etc/key": { secretsManager: "production/key" } },
    };
    const inputs = {
      ami_id: net.images[0],
      subnet_ids: subnetsFor(net, ["a"]),
      key_name: "staging",
      root_size_gib: 10,
      root_kms_key_arn: staging,
      volume_sizes_gib: { data: 10 },
      volume_kms_key_arns: { data: staging },
      ingress_sources: { "10.9.0.0/16": "172.16.0.0/12" },
      route_destinations: { far: "172.20.0.0/16" },
      route_table_ids: { far: { a: await createRouteTable(lab, net) } },
      alarm_actions: [`${TOPIC}chat`],
      environment: { LEVEL: "debug", TRACE: null, ABSENT: null },
      server_environment: { a: { CANARY: "yes", SLOT: null, POOL: null } },
      tags: { Stage: "staging", Pager: null },
      secret_ids: { "/etc/key": "staging/key" },
    };
    const group = new Deployment(lab, spec, inputs, { "provider.tf": PROVIDER });
    const wrong = {
      volume_sizes_gib: { data: 0 },
      environment: { UID: "1000" },
      iam_inline_policies: { "read config": "{}" },
      secret_ids: { "/etc/key": "arn:aws:ssm:us-east-1:123456789012:parameter/key" },
    };
    const refusal = (await group.set(wrong).tf.tryPlan()).stderr.replace(/\s+/g, " ");
    for (const fix of [
      "Name each policy",
      "whole number of GiB",
      "Bash sets it itself",
      "in the service that the spec names",
    ])
      expect(refusal).toContain(fix);
    await group.set({ ...inputs, iam_inline_policies: undefined }).tf.apply();

    const tags = { "berth:group": spec.name };
    const instance = lab.instances(tags)[0]!;
    const disks = [...lab.world.volumes.values()].filter(({ attachment }) => attachment?.instanceId === instance.id);
    const root = disks.find((disk) => disk.root)!;
    expect(instance.request.KeyName).toBe("staging");
    expect(root).toMatchObject({ sizeGib: 10, kmsKeyId: staging });
    expect(lab.volumes({ ...tags, "berth:volume": "data" })).toMatchObject([{ sizeGib: 10, kmsKeyId: staging }]);
    expect(lab.volumes({ ...tags, "berth:volume": "log" })).toMatchObject([{ sizeGib: 5 }]);
    for (const it of [instance, ...disks, ...lab.groups(tags)]) {
      expect(it.tags).toMatchObject({ Cost: "42", Team: "edge", Stage: "staging" });
      expect(it.tags).not.toHaveProperty("Pager");
    }

    const { resources } = await group.tf.state();
    const valuesOf = (type: string): Params[] =>
      resources.filter((it: Params) => it.type === type).map((it: Params) => it.instances[0].attributes);
    expect(valuesOf("aws_vpc_security_group_ingress_rule").map((it) => it.cidr_ipv4)).toEqual([
      "172.16.0.0/12",
      net.cidr,
    ]);
    expect(valuesOf("aws_route")).toMatchObject([{ destination_cidr_block: "172.20.0.0/16" }]);
    expect(valuesOf("aws_cloudwatch_metric_alarm")).toMatchObject([{ alarm_actions: [`${TOPIC}chat`] }]);
    const policies = valuesOf("aws_iam_role_policy")
      .map(({ policy }) => policy)
      .join();
    expect(policies).toContain(":secret:staging/key-??????");
    expect(policies).not.toMatch(new RegExp(`production/key|${production}`));

    const userData = gunzipSync(Buffer.from(instance.userData, "base64")).toString();
    const environment = Buffer.from(/BASE64_FILES\[environment\]=(\S*)/.exec(userData)![1]!, "base64").toString();
    expect(environment).toBe("CANARY='yes'\nLEVEL='debug'\nPORT='80'\nRACK='1'\n");
    expect(await group.changes()).toEqual({});

    const eni = lab.interfaces({ ...tags, "berth:interface": "main" })[0]!;
    const publicIps = () => eni.privateIps.map((address) => addressOf(lab.world, eni, address)!.publicIp);
    const before = publicIps();
    expect((await group.outputs()).all_public_ips).toEqual({ a: { main: before } });
    await group.regenerate({ interfaces: { main: { ...spec.interfaces!.main, secondaryIpCount: 3 } } }).tf.apply();
    expect(new Set((await group.outputs()).all_public_ips.a.main)).toEqual(new Set(publicIps()));
    expect(publicIps()).toHaveLength(4);
    expect(publicIps()).toEqual(expect.arrayContaining(before));
    expect(group.server("a").instance!.id).toBe(instance.id);
  },
);

test("default_tags reach a server that has the caller's instance profile", async () => {
  const { lab, net } = shared;
  await lab.call("iam", "CreateRole", { RoleName: "own", AssumeRolePolicyDocument: "{}" });
  await lab.call("iam", "CreateInstanceProfile", { InstanceProfileName: "own" });
  await lab.call("iam", "AddRoleToInstanceProfile", { InstanceProfileName: "own", RoleName: "own" });
  const spec = { name: "profiled", instanceType: "t3.small", servers: ["a"], role: "own", instanceProfile: "own" };
  const inputs = { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) };
  const group = new Deployment(lab, spec, inputs, { "provider.tf": PROVIDER });
  await group.tf.apply();

  const root = lab.volumes({ Name: "profiled-a-root" })[0]!;
  expect(root.tags).toEqual({ Name: "profiled-a-root", Cost: "42", Team: "all" });
  expect(lab.instances({ Name: "profiled-a" })[0]!.tags).toMatchObject({ Cost: "42", Team: "all" });
  expect(await group.changes()).toEqual({});
});

test("a caller's tag may be unknown until the apply, and a null must be for a tag of the spec", async () => {
  const { lab, net } = shared;
  const spec = { name: "late", instanceType: "t3.small", servers: ["a"], tags: { Team: "edge" } };
  const inputs = { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]), tags: { Teem: null } };
  const group = new Deployment(lab, spec, inputs, { "build.tf": 'resource "terraform_data" "build" {}' });
  expect((await group.tf.tryPlan()).stderr).toContain("A null removes a tag of the spec");

  group.set({ tags: new Hcl("{ Build = terraform_data.build.id }") });
  expect(Object.keys(await group.changes("aws_autoscaling_group_tag"))).toEqual([
    'aws_autoscaling_group_tag.a["Build"]',
    'aws_autoscaling_group_tag.a["Team"]',
  ]);
});

test("boot_public_ip = null leaves the boot interface to its subnet", async () => {
  const { lab, net } = shared;
  const spec = {
    name: "unlisted",
    instanceType: "t3.small",
    servers: ["a"],
    interfaces: { main: { elasticIp: true } },
  };
  const group = new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) });
  const planned = async () => {
    const { resource_changes } = (await group.tf.plan()).json;
    const template = resource_changes.find(({ type }: Params) => type === "aws_launch_template");
    return template.change.after.network_interfaces[0].associate_public_ip_address;
  };
  expect(await planned()).toBe("true");
  group.set({ boot_public_ip: null });
  expect(await planned()).toBeNull();
});
