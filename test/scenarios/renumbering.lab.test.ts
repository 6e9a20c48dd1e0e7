/** Giving a VPC a new range. */
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec/schema";
import { Deployment, MODES, naive, useLab } from "./deployment";

const shared = useLab();

test("written the naive way, the gateway cannot leave a VPC that still has a public address", async () => {
  const { lab, net } = shared;
  const tf = naive(lab, "network");
  await tf.apply({ vars: { ami_id: net.images[0], cidr: "10.1.0.0/16" } });

  const { code, stderr } = await tf.tryApply({ vars: { cidr: "10.2.0.0/16" } });

  expect(code).toBe(1);
  expect(stderr.replace(/\s+/g, " ")).toMatch(/Internet Gateway.*DependencyViolation.*mapped public address/);
});

test.each(MODES)("in %s mode, one apply renumbers our network and keeps the Elastic IPs and volumes", async (mode) => {
  const { lab, net } = shared;
  const spec: Spec = {
    name: `renumber-${mode}`,
    mode,
    instanceType: "t3.small",
    servers: ["a", "b"],
    interfaces: { main: { elasticIp: true } },
    volumes: { data: { sizeGib: 1 } },
    ingress: [{ port: 7000, members: true }],
    network: { cidr: "10.10.0.0/16", subnets: { a: { zone: "a", index: 0 }, b: { zone: "b", index: 1 } } },
  };
  const group = new Deployment(lab, spec, { ami_id: net.images[0] });
  await group.tf.apply();
  const before = ["a", "b"].map((name) => group.server(name).identity);
  const oldVpcId = lab.interfaces({ "berth:group": spec.name })[0]!.vpcId;

  const refusal = await group.set({ vpc_cidr: "10.20.0.0/16" }).tf.tryPlan();
  expect(refusal.stderr).toContain("allow_all_at_once");
  await group.set({ allow_all_at_once: true }).tf.apply({ timeoutMs: 240_000 });

  for (const [i, name] of ["a", "b"].entries()) {
    const { interfaces, volumes } = before[i]!;
    const main = {
      elasticIp: interfaces.main!.elasticIp ?? "an Elastic IP",
      privateIps: [expect.stringContaining(`10.20.${i}.`)],
    };
    expect(group.server(name)).toMatchObject({ whole: true, identity: { interfaces: { main }, volumes } });
  }
  await expect(lab.call("ec2", "DescribeVpcs", { VpcId: [oldVpcId] })).rejects.toMatchObject({
    code: "InvalidVpcID.NotFound",
  });
  expect(await group.changes()).toEqual({});
});
