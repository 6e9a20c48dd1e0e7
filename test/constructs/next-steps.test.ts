/** What an app does with a group once it has one. */
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import { LaunchTemplate } from "@cdktf/provider-aws/lib/launch-template";
import { S3Bucket } from "@cdktf/provider-aws/lib/s3-bucket";
import { expect, test } from "@jest/globals";
import { App, Aspects, TerraformOutput, TerraformStack, TerraformVariable } from "cdktf";
import { Construct } from "constructs";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ServerGroup } from "../../src";
import { scratch } from "../support";
import { synthesize } from "../support/stack";

const PROPS = {
  name: "g",
  instanceType: "t3.small",
  amiId: "ami-1",
  servers: ["a"],
  subnetIds: { a: "subnet-1" },
  interfaces: { main: { elasticIp: true }, back: {} },
} as const;

const outputOf = (read: (group: ServerGroup) => unknown, changes = {}) =>
  synthesize((stack) => {
    const value = read(new ServerGroup(stack, "g", { ...PROPS, ...changes }));
    new TerraformOutput(stack, "it", { value, staticId: true });
  }).output.it.value;

test.each([
  ["instance", "aws_instance"],
  ["autoscaling", "aws_autoscaling_group"],
] as const)("in %s mode, servers wait for dependsOn, addDependency and grants, and no lookup does", (mode, type) => {
  const { resource, data } = synthesize((stack) => {
    const bucket = new S3Bucket(stack, "bucket");
    const group = new ServerGroup(stack, "g", { ...PROPS, mode, dependsOn: [bucket] });
    const extras = new Construct(stack, "extras");
    new IamRolePolicy(extras, "own", { role: group.role!.name, policy: "{}" }).overrideLogicalId("own");
    group.node.addDependency(extras);
    group.grant("config", { actions: ["s3:GetObject"], resources: [`${bucket.arn}/\${aws:userid}`] });
  });

  expect(resource[type].g_a.depends_on).toEqual(
    expect.arrayContaining(["aws_s3_bucket.bucket", "aws_iam_role_policy.own", "aws_iam_role_policy.g_grant_config"]),
  );
  expect(resource.aws_iam_role_policy.g_grant_config.policy).toContain("${aws_s3_bucket.bucket.arn}/$${aws:userid}");
  expect(JSON.stringify(data)).not.toContain("bucket");
});

test("a dependency in another stack is refused", () => {
  const define = (stack: TerraformStack) => {
    const bucket = new S3Bucket(new TerraformStack(stack.node.scope!, "other"), "bucket");
    new ServerGroup(stack, "g", PROPS).node.addDependency(bucket);
  };
  expect(() => synthesize(define)).toThrow(/test\/g: It cannot wait for other\/bucket.*stack.addDependency/);
});

test("allowFrom admits another group", () => {
  const { resource } = synthesize((stack) => {
    const peer = new ServerGroup(stack, "peer", { ...PROPS, name: "peer" });
    new ServerGroup(stack, "g", PROPS).allowFrom("peers", peer, 2379);
  });
  expect(resource.aws_vpc_security_group_ingress_rule.g_allow_peers).toMatchObject({
    security_group_id: "${aws_security_group.g_this.id}",
    referenced_security_group_id: "${aws_security_group.peer_this.id}",
    from_port: 2379,
    to_port: 2379,
  });
});

test("a misspelt name fails at synth, and an interface without an Elastic IP can still be asked for one", () => {
  expect(() => outputOf(({ publicIps }) => `${publicIps.a!.typo}/32`)).toThrow(
    "test/g: publicIps.a.typo does not exist. Use one of: main, back.",
  );
  expect(outputOf(({ publicIps }) => publicIps.a!.back ?? "none")).toBe("none");
  expect(outputOf(({ publicIps }) => publicIps)).toEqual({ a: { main: "${local.g_public_ips_a_main}" } });
});

test("the attributes of a counted resource name its one instance", () => {
  const allocationId = ({ servers }: ServerGroup) => servers.a!.elasticIps.main!.allocationId;
  expect(outputOf(allocationId)).toBe("${aws_eip.g_a_main[0].allocation_id}");
  const given = { servers: { a: { interfaces: { main: { eipAllocationId: "eipalloc-1" } } } } };
  expect(outputOf(allocationId, given)).toBe('${data.aws_eip.g_given["a/main"].id}');
  const restored = { servers: { a: { volumes: { d: { restoreFrom: "snap-1" } } } }, volumes: { d: { sizeGib: 1 } } };
  expect(outputOf(({ servers }) => servers.a!.volumes.d!.arn, restored)).toBe("${aws_ebs_volume.g_a_d_snap_1[0].arn}");
});

const ARN = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/t/1";

test.each(["instance", "autoscaling"] as const)("in %s mode, registerWith gives what the props would", (mode) => {
  const stackOf = (props: object, register: (group: ServerGroup) => void) =>
    synthesize((stack) => {
      const group = new ServerGroup(stack, "g", { ...PROPS, mode, ...props });
      group.role!.description = "Kept";
      group.grant("config", { actions: ["s3:GetObject"], resources: ["*"] });
      new TerraformOutput(stack, "address", { value: group.publicIps.a!.main });
      register(group);
    });
  const targets = { web: { port: 80 }, api: { port: 81, interface: "back" } };

  expect(
    stackOf({}, (group) => {
      for (const [id, target] of Object.entries(targets)) group.registerWith(id, { ...target, targetGroupArn: ARN });
    }),
  ).toEqual(stackOf({ targets, targetGroupArns: { web: ARN, api: ARN } }, () => {}));
});

test("registerWith refuses a wrong target, a second of one id, and a call that would lose an override", () => {
  synthesize((stack) => {
    const group = new ServerGroup(stack, "g", PROPS);
    const register = (id: string, port: number) => () => group.registerWith(id, { targetGroupArn: ARN, port });
    expect(register("web", 0)).toThrow("test/g: targets.web.port: Found 0");
    register("web", 80)();
    expect(register("web", 81)).toThrow("It has a target web already");
    group.servers.a!.launchTemplate!.ebsOptimized = "true";
    expect(register("api", 81)).toThrow("Call it before you use those");
  });
});

test("what an app or an aspect changes on a launch template is part of the revision, but for tags", () => {
  const { locals } = synthesize((stack) => {
    const servers = { a: {}, b: {}, c: {} };
    const subnetIds = { a: "subnet-1", b: "subnet-1", c: "subnet-1" };
    const { a, b, c } = new ServerGroup(stack, "g", { ...PROPS, servers, subnetIds }).servers;
    a!.launchTemplate!.addOverride("credit_specification.cpu_credits", "standard");
    c!.launchTemplate!.addOverride("tags.Team", "edge");
    const kernel = new TerraformVariable(stack, "kernel", {}).stringValue;
    Aspects.of(stack).add({
      visit: (node) => void (node instanceof LaunchTemplate && node === b!.launchTemplate && (node.kernelId = kernel)),
    });
  });

  const props = expect.stringContaining("sha256");
  expect(locals.g_a_revision_inputs).toEqual({ props, "credit_specification.cpu_credits": "standard" });
  expect(locals.g_b_revision_inputs).toEqual({ props, kernel_id: "${var.kernel}" });
  expect(locals.g_a_revision).toContain("local.g_a_revision_inputs");
  expect(locals.g_c_revision_inputs).toBeUndefined();
});

test("a rule with a name keeps its address wherever it stands, and takes the place of the rule without", () => {
  const stackWith = (...before: object[]) =>
    synthesize((stack) => {
      const cidr = new TerraformVariable(stack, "office", {}).stringValue;
      new ServerGroup(stack, "g", { ...PROPS, ingress: [...before, { name: "office", port: 22, cidr }] });
    });
  const type = "aws_vpc_security_group_ingress_rule";

  expect(stackWith().moved).toEqual([{ from: `${type}.g_tcp_22_from_token0`, to: `${type}.g_named_office` }]);
  expect(stackWith({ port: 1, members: true }).resource[type].g_named_office.cidr_ipv4).toBe("${var.office}");
});

test("a synth warns if the one before it had another agent, unless the props ask for another", () => {
  const outdir = scratch();
  const file = join(outdir, "stacks/s/cdk.tf.json");
  const warnings = (changes = {}) => {
    const app = new App({ outdir, skipValidation: true });
    const group = new ServerGroup(new TerraformStack(app, "s"), "g", { ...PROPS, ...changes });
    app.synth();
    return group.node.metadata.map(({ data }) => data);
  };
  const edit = (from: RegExp, to: string) => writeFileSync(file, readFileSync(file, "utf8").replace(from, to));
  const warning = [expect.stringMatching(/upgrade of Berth. That replaces these servers: a\. The next deploy rolls/)];

  expect([warnings(), warnings(), warnings({ alarm: {} }), warnings()]).toEqual([[], [], [], []]);
  edit(/"agent": "\w+"/, '"agent": "older"');
  expect([warnings(), warnings()]).toEqual([warning, []]);
});

test("an aspect can add to the tags of the role, which are only those that IAM allows", () => {
  const { resource } = synthesize((stack) => {
    const { role } = new ServerGroup(stack, "g", { ...PROPS, tags: { Größe: "1", Odd: "a;b" } });
    role!.tags = { Cost: "42", ...role!.tagsInput };
  });
  expect(resource.aws_iam_role.g_this.tags).toEqual({ Cost: "42", Größe: "1", "berth:group": "g" });
});

test("servers wait for a dependency of a construct around the group", () => {
  const { resource } = synthesize((stack) => {
    const wrapper = new Construct(stack, "outer");
    new ServerGroup(wrapper, "g", PROPS);
    wrapper.node.addDependency(new S3Bucket(stack, "bucket"));
  });
  expect(resource.aws_autoscaling_group.outer_g_a.depends_on).toContain("aws_s3_bucket.bucket");
});

test("a port that does not exist and a grant of nothing are refused", () => {
  synthesize((stack) => {
    const group = new ServerGroup(stack, "g", PROPS);
    expect(() => group.allowFrom("x", group, 70000)).toThrow("test/g: 70000 is no port");
    expect(() => group.grant("x", { actions: [], resources: ["*"] })).toThrow("The grant x allows nothing");
  });
});

test("allowFrom refuses the same peer and port a second time, as AWS would", () => {
  synthesize((stack) => {
    const [group, peer] = ["g", "peer"].map((name) => new ServerGroup(stack, name, { ...PROPS, name }));
    group!.allowFrom("first", peer!, 80);
    group!.allowFrom("other-port", peer!, 81);
    group!.allowFrom("other-peer", group!, 80);
    expect(() => group!.allowFrom("second", peer!.securityGroup!, 80)).toThrow(
      "test/g: The rule first admits that peer on that port already. Remove second.",
    );
  });
});
