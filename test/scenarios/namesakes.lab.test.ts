/** Two deployments of one name in an account: what Terraform names is each one's own. */
import { describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { type Access, Permissions } from "../agent/takeover/permissions";
import { standInAgent, type Params, type Tags } from "../lab";
import { variants } from "../support/thorough";
import { Deployment, Hcl, subnetsFor, useLab } from "./deployment";

const SCALING_ACTIONS = [
  "CompleteLifecycleAction",
  "CreateOrUpdateTags",
  "DeleteWarmPool",
  "SetDesiredCapacity",
  "SetInstanceHealth",
  "TerminateInstanceInAutoScalingGroup",
];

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
    "in %s mode, each has alarms of its own, on a metric of its own",
    async (mode) => {
      const spec = { name: mode, mode, alarm: {}, recovery: mode === "instance" };
      const [production, staging] = [define(spec), define(spec)];
      await production.tf.apply();
      const alarms = alarmsOf(mode);
      expect(alarms).toHaveLength(mode === "instance" ? 2 : 1);

      await staging.tf.apply();
      const watched = alarmsOf(mode).map(([, { request }]) => JSON.stringify(request.Dimensions));
      expect(new Set(watched).size).toBe(2 * alarms.length);
      expect(await production.changes()).toEqual({});
      await staging.tf.destroy();
      expect(alarmsOf(mode)).toEqual(alarms);
    },
  );

  onMain?.("the role of one is refused on all that the other has", async () => {
    const { lab, net } = shared;
    const permissions = new Permissions(lab);
    const given = async (): Promise<Partial<Spec>> => {
      const eni = await lab.call("ec2", "CreateNetworkInterface", { SubnetId: net.subnetIds[0] });
      const volume = await lab.call("ec2", "CreateVolume", { AvailabilityZone: net.zones[0], Size: 1 });
      const interfaces = { lent: { id: eni.networkInterface.networkInterfaceId } };
      return { servers: { a: { interfaces, volumes: { lent: { id: volume.volumeId } } } } };
    };
    const parts = { interfaces: { main: {}, lent: {} }, volumes: { data: { sizeGib: 1 }, lent: { sizeGib: 1 } } };
    for (const more of [await given(), await given()]) await define({ name: "roles", ...parts, ...more }).tf.apply();

    const [ours, theirs] = lab.instances({ "berth:group": "roles" });
    const policies = permissions.readPolicies(ours!.profileArn!);
    const accessesTo = ({ id, tags }: NonNullable<typeof ours>): Access[] => {
      const group = lab.world.groups.get(tags["aws:autoscaling:groupName"]!)!;
      const inEc2 = (type: string, actions: string[], all: { id: string; tags: Tags }[]) =>
        all.flatMap(({ id, tags }) => {
          const resource = `arn:aws:ec2:${lab.region}:${lab.accountId}:${type}/${id}`;
          return actions.map((action) => ({ action: `ec2:${action}`, resource, tags }));
        });
      const owner = { "berth:deployment": tags["berth:deployment"]! };
      const [pinned, volumes] = [lab.interfaces(owner), lab.volumes(owner)];
      expect([pinned.length, volumes.length]).toEqual([2, 2]);
      return [
        ...inEc2("instance", ["DetachNetworkInterface", "DetachVolume", "GetConsoleOutput"], [{ id, tags }]),
        ...inEc2("network-interface", ["AttachNetworkInterface", "DetachNetworkInterface", "CreateTags"], pinned),
        ...inEc2("volume", ["AttachVolume", "DetachVolume"], volumes),
        ...SCALING_ACTIONS.map((action) => ({
          action: `autoscaling:${action}`,
          resource: group.arn,
          tags: group.tags,
        })),
      ].map((access) => ({ ...access, policies, context: {} }));
    };
    expect(await permissions.refused(accessesTo(theirs!))).toHaveLength(accessesTo(theirs!).length);
    expect(await permissions.refused(accessesTo(ours!))).toEqual([]);
  });

  onMain?.("twins share nothing, also where they bring the same role", async () => {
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
      recovery: true,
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
});
