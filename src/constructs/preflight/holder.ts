import { DataAwsEc2InstanceType } from "@cdktf/provider-aws/lib/data-aws-ec2-instance-type";
import { DataAwsInstance } from "@cdktf/provider-aws/lib/data-aws-instance";
import { DataAwsInstances } from "@cdktf/provider-aws/lib/data-aws-instances";
import { DataAwsLaunchTemplate } from "@cdktf/provider-aws/lib/data-aws-launch-template";
import { call, choose, type Expression, hcl, text, type Value } from "../../hcl";
import { labelOf, type Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { builderOf } from "../core/stamps";
import type { Identity } from "../identity/identity";
import { IP_VERSIONS, type PinnedInterface } from "../identity/interfaces";
import { instanceTypeOf } from "../servers/machine";

// Longer than a server's name, so that no server's own lookup has the label.
const LOOKUP = "type_of_the_instance_holding_it";

/**
 * Refuses more addresses than the type that the server has so far can hold. Terraform changes an interface before the
 * type, and the provider removes the old addresses before it fails to add the new ones. `launcher` is the instance or
 * the launch template.
 */
export function addHolderCheck(context: Context, { server, interfaces }: Identity, launcher: Ref): void {
  const { lifecycle } = context.group;
  // With a pinned eth0, a new type ends the old instance before any interface changes.
  if (lifecycle === "pinned-eth0") return;
  const growing = interfaces.filter((it) => it.resource && IP_VERSIONS.some((version) => mayBeSeveral(it, version)));
  if (growing.length === 0) return;

  const oldType = lookUpOldType(context, server, launcher);
  const precondition = growing.flatMap((pinned) => conditionsOf(context, server, pinned, oldType));
  const comment = "Refuses a plan that gives an interface more addresses than the instance holding it has room for.";
  builderOf(context, server).add(
    TerraformData,
    labelOf(server.name, "holder"),
    {},
    { comment, lifecycle: { precondition } },
  );
}

function mayBeSeveral({ addressCounts }: PinnedInterface, version: 4 | 6): boolean {
  const count = addressCounts[version];
  return typeof count !== "number" || count > 1;
}

function lookUpOldType(context: Context, server: Server, launcher: Ref): Expression {
  const build = builderOf(context, server);
  const label = labelOf(server.name);
  const comment = "Through a local, or Terraform would put off the lookup until the change is applied.";
  const id = build.local(`${label}_launcher`, launcher.id, comment);
  const found: Ref =
    context.group.lifecycle === "instance"
      ? build.add(DataAwsInstance, label, { instanceId: id })
      : build.add(DataAwsLaunchTemplate, label, { id });
  // A stack may leave the type out of the template.
  return call("coalesce", found.get("instance_type"), instanceTypeOf(context, server));
}

function conditionsOf(context: Context, server: Server, pinned: PinnedInterface, oldType: Value): Condition[] {
  const build = builderOf(context, server);
  const label = labelOf(server.name, pinned.part.name);
  const holders = build.add(DataAwsInstances, label, {
    instanceStateNames: ["pending", "running", "stopping", "stopped"],
    filter: [
      { name: "network-interface.network-interface-id", values: [build.local(`${label}_interface_id`, pinned.id)] },
      { name: "instance-type", values: [oldType] },
    ],
  });
  const instanceType = choose(hcl`length(${holders.get("ids")}) > 0`, oldType, instanceTypeOf(context, server));
  const type = build.add(DataAwsEc2InstanceType, `${label}_${LOOKUP}`, { instanceType });

  return IP_VERSIONS.filter((version) => mayBeSeveral(pinned, version)).map((version) => {
    const limit = type.get(`maximum_ipv${version}_addresses_per_interface`);
    const needed = pinned.addressCounts[version];
    const holder = text`Server ${server.name} still runs on ${type.get("instance_type")}`;
    const fault = text`${holder}, which holds ${limit} IPv${version} addresses an interface, and ${pinned.part.name} would get ${needed}`;
    return {
      condition: hcl`${limit} >= ${needed}`,
      errorMessage: text`${fault}. Change the type first, and add the addresses once that is applied.`,
    };
  });
}
