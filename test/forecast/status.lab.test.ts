import { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import { EC2Client } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { generateModule, type Spec } from "../../src";
import type { Aws } from "../../src/aws";
import { readPlannedStatus, readStatus } from "../../src/status";
import { groupsIn, Plan } from "../../src/terraform";
import { Lab, type Params, standInAgent, type Workspace } from "../lab";
import { changesOf, patched, startsOf, type Surroundings } from "./changes";
import { createSurroundings } from "./surroundings";

// As after a roll that halted: the launch templates are new, and the servers are not.

const STALE = ["amiId", "bootInterface.publicIp", "rootVolume.deviceName", "a boot subnet", "createSecurityGroup"];
const TITLES = [...STALE, "what surrounds the servers"];
const EXPECTED = Object.fromEntries(TITLES.map((title) => [title, STALE.includes(title) ? "stale" : "current"]));

let lab: Lab;
let tf: Workspace;
let has: Surroundings;
let aws: Aws;

function generate(specOf: (start: Spec, changed: Spec) => Spec): void {
  for (const [index, title] of TITLES.entries()) {
    const start = { ...startsOf("autoscaling", has).plain, name: `g${index}` };
    const changed = patched(start, changesOf(has).find((change) => change.title === title)!.patch);
    generateModule(specOf(start, changed), { out: tf.path(`g${index}`) });
  }
}

const byTitle = (read: (name: string) => unknown) =>
  Object.fromEntries(TITLES.map((title, index) => [title, read(`g${index}`)]));

async function plannedRevisions(plan: Params) {
  const groups = await Promise.all(groupsIn(new Plan(plan)).map((group) => readPlannedStatus(aws, group)));
  return byTitle((name) => groups.find((group) => group.name === name)!.servers[0]!.revision);
}

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent() });
  const config = lab.clientConfig;
  aws = {
    region: lab.region,
    ec2: new EC2Client(config),
    autoScaling: new AutoScalingClient(config),
    elb: new ElasticLoadBalancingV2Client(config),
  };
  has = await createSurroundings(lab, await lab.network({ ipv6: true }), 0);
  tf = lab.workspace({
    "main.tf": TITLES.map((_, index) => `module "g${index}" { source = "./g${index}" }`).join("\n"),
  });
  generate((start) => start);
  await tf.apply({ timeoutMs: 300_000 });
  generate((_, changed) => changed);
  // The security group stays, as it does while the old eth0 is in it.
  await tf.apply({
    timeoutMs: 300_000,
    args: TITLES.map((_, index) => `-target=module.g${index}.aws_launch_template.a`),
  });
});
afterAll(() => lab.stop());

test("status calls a server stale exactly when Terraform would replace it", async () => {
  const { changes, json } = await tf.plan();
  const { groups } = await readStatus(aws, {});
  expect({
    terraform: byTitle((name) =>
      changes[`module.${name}.aws_autoscaling_group.a`]?.includes("create") ? "stale" : "current",
    ),
    status: byTitle((name) => groups.find((group) => group.name === name)!.servers[0]!.revision),
    withPlan: await plannedRevisions(json),
  }).toEqual({ terraform: EXPECTED, status: EXPECTED, withPlan: EXPECTED });
});

test("with a plan that goes back to the old values, every server is current", async () => {
  generate((start) => start);
  const { json } = await tf.plan();
  expect(await plannedRevisions(json)).toEqual(byTitle(() => "current"));

  // Unless it runs in an Auto Scaling group of another revision than Terraform keeps.
  for (const { type, change } of json.resource_changes) {
    if (type === "aws_autoscaling_group") change.after.name_prefix += "other-";
  }
  expect(await plannedRevisions(json)).toEqual(byTitle(() => "stale"));
});
