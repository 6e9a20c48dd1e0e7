/** A module on the oldest Terraform and providers that it states, and on OpenTofu. All else runs on the newest. */
import { describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { IS_THOROUGH } from "../support/thorough";
import { Deployment, subnetsFor, useLab } from "./deployment";

describe.each([
  ["Terraform 1.5.7 with provider 6.25", "oldest"],
  ["OpenTofu", "tofu"],
] as const)("on %s", (_, tools) => {
  const shared = useLab({ tools });

  /** Resolves once both servers are whole and the plan is empty. */
  async function deploy(mode: Spec["mode"]): Promise<Deployment> {
    const { lab, net } = shared;
    const spec: Spec = {
      name: `versions-${mode}`,
      mode,
      instanceType: "t3.small",
      servers: ["a", "b"],
      interfaces: { main: { elasticIp: true, sourceDestCheck: false } },
      volumes: { data: { sizeGib: 1, mountPoint: "/srv", snapshots: {} } },
      targets: { web: { port: 8080 } },
      drainSeconds: 1,
      ingress: [{ port: 8080, cidr: "10.0.0.0/16" }],
      alarm: {},
    };
    const target_group_arns = { web: await lab.targetGroup({ vpcId: net.vpcId }) };
    const group = new Deployment(lab, spec, {
      ami_id: net.images[0],
      subnet_ids: subnetsFor(net, ["a", "b"]),
      target_group_arns,
    });
    await group.tf.apply();
    expect([group.server("a").whole, group.server("b").whole]).toEqual([true, true]);
    expect(await group.changes()).toEqual({});
    return group;
  }

  async function expectReplacement(group: Deployment, inputs: object, replaced: string[]): Promise<void> {
    const before = { a: group.server("a"), b: group.server("b") };
    await group.set(inputs).tf.apply();
    for (const [name, server] of Object.entries(before)) {
      const instance = replaced.includes(name) ? { imageId: shared.net.images[1] } : server.instance;
      expect(group.server(name)).toMatchObject({ ...server, instance });
    }
    expect(await group.changes()).toEqual({});
  }

  // Side by side, because the oldest provider spends most of an apply in pauses that the lab cannot turn off.
  if (IS_THOROUGH || tools === "oldest") {
    test.concurrent("instance mode deploys, refuses to replace two servers and replaces one", async () => {
      const [first, second] = shared.net.images;
      const group = await deploy("instance");

      expect((await group.set({ ami_id: second }).tf.tryPlan()).stderr.replace(/\s+/g, " ")).toContain("berth roll");
      const astray = await group.set({ ami_id: first, private_ips: { a: { main: "10.0.99.9" } } }).tf.tryPlan();
      expect(astray.stderr.replace(/\s+/g, " ")).toContain("cannot have 10.0.99.9 in 10.0.0.0/24");
      await expectReplacement(group, { private_ips: undefined, server_ami_ids: { a: second } }, ["a"]);
    });
  }

  test.concurrent("autoscaling mode deploys and rolls", async () => {
    await expectReplacement(await deploy("autoscaling"), { ami_id: shared.net.images[1] }, ["a", "b"]);
  });
});
