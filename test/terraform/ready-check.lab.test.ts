import { expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { groupsIn, Plan } from "../../src/terraform";
import { Deployment, MODES, subnetsFor, useLab } from "../scenarios/deployment";

const shared = useLab();

test.each(MODES)("in %s mode, a plan shows that a ready check is removed", async (mode) => {
  const { lab, net } = shared;
  const spec: Spec = { name: mode, mode, instanceType: "t3.small", servers: ["a"], readyCheck: { command: "true" } };
  const group = new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) });
  const lacksCheck = async (changes: Partial<Spec>) =>
    groupsIn(new Plan((await group.regenerate(changes).tf.plan()).json))[0]!.lacksReadyCheck;
  await group.tf.apply();

  expect(await lacksCheck({ readyCheck: { command: "false" } })).toBe(false);
  expect(await lacksCheck({ readyCheck: undefined })).toBe(true);
});
