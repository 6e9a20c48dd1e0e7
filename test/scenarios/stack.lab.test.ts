/** A stack and a module are two prints of the same constructs. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AwsProvider } from "@cdktf/provider-aws/lib/provider";
import { expect, test } from "@jest/globals";
import { App, Lazy, TerraformStack } from "cdktf";
import { ServerGroup, type Spec } from "../../src";
import type { Lab, Params, Plan, Workspace } from "../lab";
import { IS_THOROUGH } from "../support/thorough";
import { Deployment, useLab } from "./deployment";
import { EXAMPLES, inputsOf, specOf } from "./examples";

const shared = useLab();

function stackOf(lab: Lab, spec: Spec): Workspace {
  const tf = lab.workspace({ "lab-provider.tf": "" });
  const app = new App({ outdir: tf.path("cdktf.out") });
  const stack = new TerraformStack(app, "stack");
  new AwsProvider(stack, "aws");
  new ServerGroup(stack, "group", spec);
  app.synth();

  // The bindings pin the oldest providers, and the state would go to the working directory.
  const json = JSON.parse(readFileSync(join(app.outdir, "stacks/stack/cdk.tf.json"), "utf8"));
  delete json.terraform;
  return tf.write({ "cdk.tf.json": JSON.stringify(json) });
}

/** The planned values by type and label, without what tells a stack from a module or one plan from the next. */
function plannedValues({ json }: Plan): Params {
  const entries = (json.resource_changes as Params[]).map(({ address, change }) => [
    address.replace("module.group.", "").replace(/\.(group_|berth_.*_(?=protected_since))/, "."),
    JSON.parse(JSON.stringify([change.after, change.after_unknown]).replaceAll(json.timestamp, "now")),
  ]);
  return Object.fromEntries(entries);
}

/** A module's state, at the addresses that a stack uses. */
function asStackState(state: Params, group: string): string {
  const resources = (state.resources as Params[]).map((resource) => ({
    ...resource,
    module: undefined,
    name: `${resource.name === "protected_since" ? `berth_${group}` : "group"}_${resource.name}`,
    instances: resource.instances.map((instance: Params) => ({ ...instance, dependencies: undefined })),
  }));
  return JSON.stringify({ ...state, resources, outputs: {}, check_results: undefined });
}

test.each(IS_THOROUGH ? EXAMPLES : ["licence-server", "nat"])(
  "the stack and the module of %s have the same resources with the same values",
  async (example) => {
    const { lab, net } = shared;
    const inputs = await inputsOf(example, lab, net);
    const spec = specOf(example);
    const routes = Object.entries(spec.routes ?? {}).map(([name, route]) => [
      name,
      { ...route, routeTableIds: inputs.route_table_ids[name] },
    ]);
    const module = new Deployment(lab, spec, inputs).tf;
    const stack = stackOf(lab, {
      ...spec,
      amiId: inputs.ami_id,
      subnetIds: inputs.subnet_ids,
      targetGroupArns: inputs.target_group_arns,
      routes: Object.fromEntries(routes),
    });

    const planned = plannedValues(await module.plan());
    expect(Object.keys(planned).length).toBeGreaterThan(10);
    expect(plannedValues(await stack.plan())).toEqual(planned);

    // A first plan knows no ids, and so no user data or policies. Those are equal if the stack accepts the module's work.
    await module.apply();
    stack.write({ "terraform.tfstate": asStackState(await module.state(), spec.name) });
    expect((await stack.plan()).changes).toEqual({});
  },
);

test("a volume's key may be a token: an alias changes nothing, and another key is refused", async () => {
  const { lab, net } = shared;
  const arnOf = (name: string) => `arn:aws:kms:${lab.region}:${lab.accountId}:${name}`;
  lab.world.encryption.aliases["alias/data"] = "first";
  const stackWith = (key: string) =>
    stackOf(lab, {
      name: "keyed",
      instanceType: "t3.small",
      servers: ["a"],
      amiId: net.images[0],
      subnetIds: { a: net.subnetIds[0]! },
      volumes: { data: { sizeGib: 1, kmsKeyArn: Lazy.stringValue({ produce: () => arnOf(key) }) } },
    });
  const tf = stackWith("alias/data");
  const useKey = (key: string) => tf.write({ "cdk.tf.json": readFileSync(stackWith(key).path("cdk.tf.json"), "utf8") });
  await tf.apply();

  expect((await tf.plan()).changes).toEqual({});
  expect((await useKey("key/first").plan()).changes).toEqual({});
  expect((await useKey("key/second").tryPlan()).output).toContain("A volume cannot change its key");
});
