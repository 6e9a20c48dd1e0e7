/** What a server's first `prepare` can count on, and what makes a new one. */
import { expect, test } from "@jest/globals";
import { generateModule, ServerGroup } from "../../src";
import { useLab } from "../scenarios/deployment";
import { stackFile } from "../support/stack";

const shared = useLab();
const SPEC = { name: "g", instanceType: "t3.small", servers: ["a"] };
const POLICY =
  'jsonencode({ Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = time_sleep.slow.id != "" ? "*" : "" }], Version = "2012-10-17" })';

test("a caller's slow policy is in place before the launch, also under for_each", async () => {
  const { lab, net } = shared;
  const inputs = `source = "./group"\nami_id = "${net.images[0]}"\nsubnet_ids = { a = "${net.subnetIds[0]}" }`;
  const tf = lab.workspace({
    "main.tf": `
      resource "time_sleep" "slow" { create_duration = "20s" }
      resource "aws_iam_role_policy" "own" {
        name   = "own"
        role   = module.plain.iam_role_name
        policy = ${POLICY}
      }
      module "plain" {
        ${inputs}
        launch_after = [aws_iam_role_policy.own.id]
      }
      module "each" {
        for_each = toset(["x"])
        ${inputs}
        name                = each.key
        iam_inline_policies = { slow = ${POLICY} }
      }`,
  });
  generateModule(SPEC, { out: tf.path("group") });
  const span = lab.mark();
  await tf.apply();

  const order = span.calls.map(({ action, params }) => `${action} ${params.PolicyName ?? params.AutoScalingGroupName}`);
  const placeOf = (start: string) => order.findIndex((call) => call.startsWith(start));
  for (const [policy, group] of [
    ["own", "g-a"],
    ["berth.slow.", "x-a"],
  ]) {
    expect(placeOf(`PutRolePolicy ${policy}`)).toBeGreaterThan(-1);
    expect(placeOf(`CreateAutoScalingGroup ${group}`)).toBeGreaterThan(placeOf(`PutRolePolicy ${policy}`));
  }
});

test("an override on a launch template replaces the server, once", async () => {
  const { lab, net } = shared;
  const fileWith = (size?: number) => ({
    "main.tf.json": stackFile((stack) => {
      const props = { ...SPEC, name: "overridden", amiId: net.images[0], subnetIds: { a: net.subnetIds[0]! } };
      const { launchTemplate } = new ServerGroup(stack, "g", props).servers.a!;
      if (size) launchTemplate!.addOverride("block_device_mappings.0.ebs.volume_size", size);
    }),
  });
  const tf = lab.workspace(fileWith());
  await tf.apply();
  await tf.write(fileWith(33)).apply();

  expect(lab.volumes({ Name: "overridden-a-root" })).toMatchObject([{ sizeGib: 33 }]);
  expect((await tf.plan()).changes).toEqual({});
});
