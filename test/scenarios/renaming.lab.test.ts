/** A group keeps its name for as long as it has servers. The plan says so, however the new name reaches it. */
import { describe, expect, test } from "@jest/globals";
import { ServerGroup } from "../../src";
import type { Spec } from "../../src/spec";
import type { Workspace } from "../lab";
import { stackFile } from "../support/stack";
import { variants } from "../support/thorough";
import { Deployment, Hcl, subnetsFor, useLab } from "./deployment";
import { deployRelease } from "./released";

const specOf = (name: string, more: Partial<Spec> = {}): Spec => ({
  name,
  instanceType: "t3.small",
  servers: ["a"],
  interfaces: { main: { elasticIp: true } },
  volumes: { data: { sizeGib: 1 } },
  ...more,
});

/** A value that the plan does not know, whenever `version` is new. */
const computed = (value: unknown, version: number) => ({
  "computed.tf": `resource "terraform_data" "computed" {
  input            = ${JSON.stringify(value)}
  triggers_replace = ${version}
}
`,
});
const COMPUTED = new Hcl("terraform_data.computed.output");

async function expectRefused(tf: Workspace, name: string, args: string[] = []): Promise<void> {
  const { code, stderr } = await tf.tryPlan({ args });
  expect(code).toBe(1);
  expect(stderr.match(/Error: /g)).toHaveLength(1);
  expect(stderr.replace(/\s+/g, " ")).toMatch(new RegExp(`Group ${name} cannot .* Keep the name ${name}\\b.* retired`));
}

describe.each(variants(["main"], ["oldest", "tofu"]))("with the %s tools", (tools) => {
  const shared = useLab({ tools });
  const define = (spec: Spec, inputs = {}, files = {}) => {
    const { lab, net } = shared;
    return new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]), ...inputs }, files);
  };

  test.each(variants(["autoscaling"], ["instance"]))(
    "in %s mode, a module refuses a new name, and takes it while its servers are retired",
    async (mode) => {
      const group = define(specOf(mode, { mode }));
      await group.tf.apply();
      const { identity } = group.server("a");

      await expectRefused(group.set({ name: "other", allow_all_at_once: true }).tf, mode);
      await expectRefused(group.tf, mode, ["-target=module.group.aws_network_interface.a_main"]);
      await expectRefused(group.set({ ami_id: COMPUTED }).tf.write(computed(shared.net.images[0], 1)), mode);
      group.set({ name: undefined, allow_all_at_once: undefined, ami_id: shared.net.images[0] });
      group.tf.write({ "computed.tf": "" });
      expect(await group.changes()).toEqual({});

      await group.regenerate({ servers: [], retired: ["a"] }).tf.apply();
      await group.regenerate({ name: `new-${mode}` }).tf.apply();
      await group.regenerate({ servers: ["a"], retired: [] }).tf.apply();
      expect(group.server("a")).toMatchObject({ identity, whole: true });
      expect(await group.changes()).toEqual({});
    },
  );

  test("a name may be unknown in the first plan, and in no later one", async () => {
    const { tf } = define(specOf("any", { mode: "instance" }), { name: COMPUTED }, computed("unknown", 1));
    await tf.apply();
    expect((await tf.plan()).changes).toEqual({});

    await expectRefused(tf.write(computed("other", 2)), "unknown");
  });

  test("a stack refuses a new name", async () => {
    const { lab, net } = shared;
    const props = { amiId: net.images[0], subnetIds: subnetsFor(net, ["a"]) };
    const stackOf = (name: string) => ({
      "cdk.tf.json": stackFile((stack) => new ServerGroup(stack, "g", { ...specOf(name), ...props })),
    });
    const tf = lab.workspace(stackOf("stacked"));
    await tf.apply();

    await expectRefused(tf.write(stackOf("other")), "stacked");
    expect((await tf.write(stackOf("stacked")).plan()).changes).toEqual({});
  });

  test("the plan that upgrades from 0.2.0 refuses a new name", async () => {
    const group = await deployRelease(shared, "0.2.0/autoscaling", "released");
    group.regenerate({}).set({ name: "other", ami_id: COMPUTED });

    await expectRefused(group.tf.write(computed(shared.net.images[0], 1)), "released");
    expect(await group.set({ name: "released" }).changes("aws_iam_role")).toEqual({});
  });
});
