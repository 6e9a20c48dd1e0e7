import { Instance } from "@cdktf/provider-aws/lib/instance";
import { AwsProvider } from "@cdktf/provider-aws/lib/provider";
import { expect, test } from "@jest/globals";
import { App, TerraformOutput, TerraformStack, TerraformVariable, Testing } from "cdktf";
import { Network, renderModule, ServerGroup, type ServerGroupProps } from "../../src";
import { scratch } from "../support";
import { synthesize } from "../support/stack";

const PROPS = {
  name: "g",
  mode: "instance",
  instanceType: "t3.small",
  amiId: "ami-1",
  servers: ["a"],
  subnetIds: { a: "subnet-1" },
  interfaces: { main: { elasticIp: true } },
  volumes: { data: { sizeGib: 1 } },
} satisfies ServerGroupProps;

const resourcesOf = (changes = {}) =>
  synthesize((stack) => new ServerGroup(stack, "g", { ...PROPS, ...changes })).resource;

test("defaults to IMDSv2, encrypted and protected disks, and no way in", () => {
  const resources = resourcesOf();
  expect(resources.aws_instance.g_a).toMatchObject({
    ami: "ami-1",
    metadata_options: { http_tokens: "required" },
    root_block_device: { encrypted: true },
  });
  expect(resources.aws_ebs_volume.g_a_data).toMatchObject({ encrypted: true, lifecycle: { prevent_destroy: true } });
  expect(resources.aws_eip.g_a_main.lifecycle).toEqual({ prevent_destroy: true });
  expect(resources.aws_vpc_security_group_ingress_rule).toBeUndefined();
  expect(resourcesOf({ protect: false }).aws_eip.g_a_main.lifecycle).toBeUndefined();
});

test.each(["instance", "autoscaling"])("in %s mode, nothing that outlives an instance refers to one", (mode) => {
  const resources = resourcesOf({ mode, dns: { own: { name: "a.test", zoneId: "Z1" } } });
  const lasting = ["aws_network_interface", "aws_eip", "aws_eip_association", "aws_ebs_volume"];
  // A record waits for its server, and takes no value from it.
  const records = Object.values(resources.aws_route53_record).map((record) => ({
    ...(record as object),
    depends_on: [],
  }));
  expect(JSON.stringify([records, lasting.map((type) => Object.values(resources[type]))])).not.toMatch(
    /aws_instance\.|aws_autoscaling_group\./,
  );
});

test("the order of the servers makes no difference", () => {
  const spec = { name: "g", instanceType: "t3.small" };
  expect(renderModule({ ...spec, servers: ["c", "a", "b"] })).toEqual(
    renderModule({ ...spec, servers: ["a", "b", "c"] }),
  );
});

test("its resources can be reached and changed, and its tags are a map that an aspect can add to", () => {
  const { resource } = synthesize((stack) => {
    const instance = new ServerGroup(stack, "g", PROPS).servers.a!.instance!;
    expect(instance).toBeInstanceOf(Instance);
    instance.ebsOptimized = true;
    instance.tags = { ...instance.tagsInput, Added: "yes" };
  });
  expect(resource.aws_instance.g_a).toMatchObject({ ebs_optimized: true, tags: { Added: "yes", "berth:server": "a" } });
});

test("two groups share a stack, each with its own provider", () => {
  const { resource } = synthesize((stack) => {
    new ServerGroup(stack, "one", PROPS);
    new ServerGroup(stack, "two", { ...PROPS, name: "h", provider: new AwsProvider(stack, "far", { alias: "far" }) });
  });
  expect(
    Object.entries<{ provider?: string }>(resource.aws_instance).map(([label, it]) => [label, it.provider]),
  ).toEqual([
    ["one_a", undefined],
    ["two_a", "aws.far"],
  ]);
});

test("refuses ids that would share addresses", () => {
  const define = (stack: TerraformStack) =>
    ["a-b", "a_b"].map((id) => new ServerGroup(stack, id, { ...PROPS, name: id }));
  expect(() => synthesize(define)).toThrow(/test\/a-b and test\/a_b both define/);
});

test("refuses two groups of one name, unless they have different providers", () => {
  const twice = (stack: TerraformStack, second: object = {}) => [
    new ServerGroup(stack, "one", PROPS),
    new ServerGroup(stack, "two", { ...PROPS, ...second }),
  ];
  const defaultProvider = (stack: TerraformStack) => ({ provider: stack.node.findChild("aws") });
  const otherProvider = (stack: TerraformStack) => ({ provider: new AwsProvider(stack, "other", { alias: "other" }) });

  expect(() => synthesize(twice)).toThrow(/^test\/two: name: test\/one has this name too/);
  expect(() => synthesize((stack) => twice(stack, defaultProvider(stack)))).toThrow(/has this name too/);
  expect(() => synthesize((stack) => twice(stack, otherProvider(stack)))).not.toThrow();
});

test("errors name the construct and the prop", () => {
  expect(() => resourcesOf({ amiId: undefined })).toThrow(/^test\/g: amiId: .*required/);
  expect(() => resourcesOf({ dns: { own: { name: "a.test" } } })).toThrow(/^test\/g: dns.own.zoneId: .*required/);
  expect(() => resourcesOf({ drainSeconds: -1 })).toThrow(/^test\/g: drainSeconds: /);
  expect(() => synthesize((stack) => new Network(stack, "n", { cidr: "10.0.0.0/28", subnets: {} }))).toThrow(
    /^test\/n: network.cidr/,
  );
});

test("its tokens work from another stack", () => {
  const app = new App({ outdir: scratch() });
  const [near, far] = ["near", "far"].map((id) => new TerraformStack(app, id));
  new AwsProvider(near!, "aws");
  new TerraformOutput(far!, "ip", { value: new ServerGroup(near!, "g", PROPS).publicIps.a!.main });
  app.synth();
  expect(JSON.parse(Testing.synth(far!)).output.ip.value).toContain("data.terraform_remote_state");
});

test("a module cannot hold a token", () => {
  const { stringValue } = new TerraformVariable(new TerraformStack(new App({ outdir: scratch() }), "s"), "image", {});
  expect(() => renderModule({ ...PROPS, amiId: stringValue })).toThrow(/amiId holds a CDKTF token/);
});

test("warns of a drain that has no targets", () => {
  const group = new ServerGroup(new TerraformStack(new App({ outdir: scratch(), skipValidation: true }), "s"), "g", {
    ...PROPS,
    drainSeconds: 30,
  });
  App.of(group).synth();
  expect(group.node.metadata).toMatchObject([
    { type: "@cdktf/warn", data: expect.stringMatching(/^drainSeconds has no/) },
  ]);
});
