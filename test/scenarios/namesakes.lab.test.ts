/** Two deployments of one name in an account: what Terraform names is each one's own, or the second is refused. */
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { parse } from "yaml";
import type { Spec } from "../../src/spec";
import { standInAgent, type Params } from "../lab";
import { variants } from "../support/thorough";
import { Deployment, Hcl, moduleCall, subnetsFor, useLab } from "./deployment";

const TAKEN = /Another\s+deployment\s+of\s+\S+\s+has\s+a\s+server\s+a/;

describe.each(variants(["main"], ["oldest"]))("with the %s tools", (tools) => {
  // In such an account the provider cannot wait for a detach, so it must find each interface free, as the agent leaves it.
  const shared = useLab({ tools, quirks: { manyInterfaces: true }, hypervisor: standInAgent({ letsGo: true }) });
  const onMain = tools === "main" ? test : undefined;

  function define(more: Partial<Spec> & Pick<Spec, "name">, inputs: Params = {}, files = {}): Deployment {
    const { lab, net } = shared;
    const spec: Spec = { instanceType: "t3.small", servers: ["a"], protect: false, ...more };
    return new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]), ...inputs }, files);
  }

  const alarmsOf = (group: string) =>
    structuredClone([...shared.lab.world.alarms].filter(([name]) => name.startsWith(`${group}-`)));

  test.each(variants(["autoscaling"], tools === "main" ? ["instance"] : []))(
    "in %s mode, a second one with alarms is refused until it is renamed, and the first goes on",
    async (mode) => {
      const { lab } = shared;
      const spec = { name: mode, mode, ...(mode === "instance" ? { recovery: true } : { alarm: {} }) };
      const [production, staging, other] = [define(spec), define(spec), define(spec)];
      await production.tf.apply();
      const alarms = alarmsOf(mode);
      expect(alarms.map(([name]) => name)).toEqual([`${mode}-a-${mode === "instance" ? "recovery" : "identity"}`]);

      const span = lab.mark();
      expect((await staging.tf.tryApply()).output).toMatch(TAKEN);
      expect((await staging.tf.tryPlan()).output).toMatch(TAKEN);
      expect((await other.tf.tryApply()).output).toMatch(TAKEN);
      expect(span.writes.filter(({ action }) => /RunInstances|CreateAutoScalingGroup|Alarm/.test(action))).toEqual([]);
      expect(await production.changes()).toEqual({});
      await other.tf.destroy();

      await staging.set({ name: `staging-${mode}` }).tf.apply();
      expect(staging.server("a").whole).toBe(true);
      expect((await staging.set({ name: mode }).tf.tryPlan()).output).toMatch(TAKEN);
      await staging.tf.destroy();
      expect(alarmsOf(mode)).toEqual(alarms);
    },
  );

  onMain?.("a twin is found in a VPC that the same apply creates", async () => {
    const network = { cidr: "10.6.0.0/16", subnets: { a: { zone: "a", index: 0 } } };
    const spec = { name: "apart", mode: "instance", recovery: true, network } as const;
    const inputs = { ami_id: shared.net.images[0], subnet_ids: undefined };
    const twin = { "twin.tf": moduleCall("twin", { ...inputs, vpc_cidr: "10.7.0.0/16" }) };

    expect((await define(spec, inputs, twin).tf.tryApply()).output).toMatch(TAKEN);
  });

  onMain?.("two calls that refuse each other are told apart, and told the way out", async () => {
    const { net } = shared;
    const twin = (name?: string) => ({
      "twin.tf": moduleCall("twin", { name, ami_id: net.images[0], subnet_ids: { a: net.subnetIds[1] } }),
    });
    const group = define({ name: "both", mode: "instance", recovery: true }, {}, twin());
    // As in a first apply that makes both interfaces before either call looks.
    await group.tf.apply({ args: ["group", "twin"].map((it) => `-target=module.${it}.aws_network_interface.a_main`) });

    const refusal = (await group.tf.tryApply()).stderr.replace(/\s+/g, " ");
    for (const subnet of net.subnetIds.slice(0, 2)) expect(refusal).toContain(`this one, in ${subnet},`);
    expect(refusal).toContain("-target");

    await group.tf.write(twin("other")).apply({ args: ["-target=module.twin"] });
    await group.tf.apply();
    expect(group.server("a").whole).toBe(true);
  });

  onMain?.("twins without alarms share nothing, and only one of them may add alarms", async () => {
    const { lab } = shared;
    const AssumeRolePolicyDocument = JSON.stringify({ Version: "2012-10-17", Statement: [] });
    await lab.call("iam", "CreateRole", { RoleName: "common", AssumeRolePolicyDocument });
    const volumes = { data: { sizeGib: 1, snapshots: {} } };
    const spec = {
      name: "twins",
      mode: "instance",
      role: "common",
      sessionManager: true,
      loader: true,
      volumes,
    } as const;
    const [first, second] = [define(spec), define(spec)];
    await first.tf.apply();
    await second.tf.apply();

    const resourcesOf = async ({ tf }: Deployment, type: RegExp): Promise<Params[]> =>
      ((await tf.state()).resources as Params[])
        .filter((resource) => resource.mode === "managed" && type.test(resource.type))
        .flatMap(({ instances }) => instances.map(({ attributes }: Params) => attributes));
    const ids = [...(await resourcesOf(first, /^aws_/)), ...(await resourcesOf(second, /^aws_/))].map(({ id }) => id);
    expect(ids.filter((id, index) => ids.indexOf(id) !== index)).toEqual([]);
    for (const twin of [first, second]) {
      const [[schedule], [volume]] = [await resourcesOf(twin, /dlm/), await resourcesOf(twin, /ebs_volume/)];
      expect(lab.volumes(schedule!.policy_details[0].target_tags).map(({ id }) => id)).toEqual([volume!.id]);
    }

    await first.regenerate({ recovery: true }).tf.apply();
    expect((await second.regenerate({ recovery: true }).tf.tryPlan()).output).toMatch(TAKEN);
  });

  onMain?.("a group is no twin of itself when it moves, and depends_on replaces nothing", async () => {
    const { net } = shared;
    const before = (input: number) => ({
      "before.tf": `resource "terraform_data" "before" {\n  input = ${input}\n}\n`,
    });
    const group = define({ name: "moving", rootVolume: { deviceName: "/dev/xvda" } }, { vpc_id: net.vpcId }, before(1));
    await group.tf.apply();
    group.regenerate({ alarm: {} });
    for (const subnet of [net.privateSubnetIds[0], net.subnetIds[0]]) {
      await group.set({ subnet_ids: { a: subnet }, allow_all_at_once: true }).tf.apply();
      expect(group.server("a").whole).toBe(true);
    }

    const span = shared.lab.mark();
    await group
      .set({ depends_on: new Hcl("[terraform_data.before]") })
      .tf.write(before(2))
      .apply();
    expect(span.writes.filter(({ action }) => /^(Create|Delete|Run|Terminate)/.test(action))).toEqual([]);
  });

  onMain?.("a twin of version 0.1.0 is noticed, and can itself be upgraded beside what was refused", async () => {
    const { net } = shared;
    const released = join(__dirname, "../upgrade/released/0.1.0/autoscaling");
    const spec: Spec = { ...parse(readFileSync(`${released}.yaml`, "utf8")), name: "released", alarm: {} };
    const inputs = {
      name: "released",
      subnet_ids: subnetsFor(net, ["a", "b", "c"]),
      target_group_arns: { web: await shared.lab.targetGroup(net) },
    };
    const production = define(spec, inputs);
    rmSync(production.tf.path("group"), { recursive: true });
    cpSync(released, production.tf.path("group"), { recursive: true });
    await production.tf.apply();

    expect((await define({ name: "released", alarm: {} }).tf.tryApply()).output).toMatch(TAKEN);
    await production.regenerate({}).tf.apply();
    expect(alarmsOf("released")).toHaveLength(3);
  });
});
