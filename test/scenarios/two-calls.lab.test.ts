/** One module serves staging and production in one account. */
import { expect, test } from "@jest/globals";
import { generateModule } from "../../src/generate";
import type { Spec } from "../../src/spec";
import type { Params } from "../lab";
import { variants } from "../support/thorough";
import { MODES, moduleCall, subnetsFor, useLab, viewServer } from "./deployment";

const shared = useLab();

/** The ids of the AWS resources that one call of the module owns. */
const idsOf = (state: Params, label: string): string[] =>
  (state.resources as Params[])
    .filter(({ module, mode, type }) => module === `module.${label}` && mode === "managed" && type.startsWith("aws_"))
    .flatMap(({ instances }) => instances.map(({ attributes }: Params) => attributes.id));

test.each(variants(["autoscaling"], ["instance"]))(
  "in %s mode, two calls give two groups that share nothing",
  async (mode) => {
    const { lab, net } = shared;
    const spec: Spec = {
      name: "store",
      mode,
      instanceType: "t3.small",
      servers: ["a"],
      interfaces: { main: { elasticIp: true } },
      volumes: { data: { sizeGib: 1, snapshots: {} } },
      ingress: [{ port: 7000, members: true }],
      alarm: {},
      protect: false,
    };
    const address = (host: number) => `10.0.0.${host + MODES.indexOf(mode)}`;
    const call = (label: string, host: number, image = net.images[0]) => {
      const inputs = { ami_id: image, subnet_ids: subnetsFor(net, ["a"]), private_ips: { a: { main: address(host) } } };
      return moduleCall(label, { name: `${label}-${mode}`, ...inputs });
    };
    const view = (label: string) => viewServer(lab, `${label}-${mode}`, "a");
    const tf = lab.workspace({ "staging.tf": call("staging", 10), "production.tf": call("production", 20) });
    generateModule(spec, { out: tf.path("group") });

    await tf.apply();

    const production = view("production");
    expect(production).toMatchObject({
      whole: true,
      identity: { interfaces: { main: { privateIps: [address(20)] } } },
    });
    expect(view("staging")).toMatchObject({
      whole: true,
      identity: { interfaces: { main: { privateIps: [address(10)] } } },
    });
    const state = await tf.state();
    expect(idsOf(state, "staging").length).toBeGreaterThan(8);
    expect(idsOf(state, "staging").filter((id) => idsOf(state, "production").includes(id))).toEqual([]);

    await tf.write({ "staging.tf": call("staging", 10, net.images[1]) }).apply();
    expect(view("staging")).toMatchObject({ whole: true, instance: { imageId: net.images[1] } });
    await tf.write({ "staging.tf": "" }).apply();
    expect(view("staging")).toEqual({ identity: { interfaces: {}, volumes: {} }, instance: undefined, whole: false });

    expect(view("production")).toEqual(production);
    expect((await tf.plan()).changes).toEqual({});
  },
);
