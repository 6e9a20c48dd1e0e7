/** What an app does with a group once it has one. */
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import { S3Bucket } from "@cdktf/provider-aws/lib/s3-bucket";
import { expect, test } from "@jest/globals";
import { TerraformOutput, TerraformStack } from "cdktf";
import { Construct } from "constructs";
import { ServerGroup } from "../../src";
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
