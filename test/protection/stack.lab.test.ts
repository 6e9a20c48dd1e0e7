/** A stack has no `berth generate` before it, so the plan is all that protects it. */
import { expect, test } from "@jest/globals";
import type { TerraformStack } from "cdktf";
import { Construct } from "constructs";
import { Network, ServerGroup, type ServerGroupProps } from "../../src";
import { subnetsFor, useLab } from "../scenarios/deployment";
import { stackFile } from "../support/stack";
import { partsOf, refusalOf, specOf } from "./group";

const shared = useLab();
const fileOf = (define: (stack: TerraformStack) => unknown) => ({ "cdk.tf.json": stackFile(define) });

test.concurrent("a dropped server and a new id are refused, and movedFrom moves all of the group", async () => {
  const { lab, net } = shared;
  const stackOf = (id: string, more: Partial<ServerGroupProps> = {}) =>
    fileOf((stack) => {
      const spec = specOf("db", { ingress: [{ name: "sql", port: 5432, vpc: true }], ...more });
      const subnetIds = subnetsFor(net, spec.servers as string[]);
      const group = new ServerGroup(stack, id, { ...spec, amiId: net.images[0], subnetIds });
      group.grant("read", { actions: ["s3:GetObject"], resources: ["*"] });
    });
  const tf = lab.workspace(stackOf("old"));
  await tf.apply();

  expect(await refusalOf(tf.write(stackOf("old", { servers: ["a"] })))).toContain(
    'terraform_data.old_protected_keep_it_or_set_protect_false["server b: volume data"]',
  );
  expect(await refusalOf(tf.write(stackOf("new")))).toContain("its old id as the prop movedFrom");
  expect(await refusalOf(tf.write(stackOf("new", { movedFrom: "older" })))).toContain("the prop movedFrom");

  expect((await tf.write(stackOf("new", { movedFrom: "old" })).plan()).changes).toEqual({});
  await tf.apply();
  expect((await tf.write(stackOf("new")).plan()).changes).toEqual({});
  expect(partsOf(lab, "db")).toHaveLength(4);
});

test.concurrent("a new id for the construct around a group and its network is refused too", async () => {
  const { lab, net } = shared;
  const stackOf = (id: string, from?: string) =>
    fileOf((stack) => {
      const service = new Construct(stack, id);
      const { vpcId, subnetIds } = new Network(service, "network", {
        cidr: "10.8.0.0/16",
        subnets: { a: { zone: "a", index: 0 } },
        movedFrom: from && `${from}/network`,
      });
      const props = { amiId: net.images[0], vpcId, subnetIds, movedFrom: from && `${from}/store` };
      new ServerGroup(service, "store", { ...specOf("store", { servers: ["a"] }), ...props });
    });
  const tf = lab.workspace(stackOf("old"));
  await tf.apply();

  expect(await refusalOf(tf.write(stackOf("new")))).toContain("This stack has a group store already");
  expect((await tf.write(stackOf("new", "old")).plan()).changes).toEqual({});
});
