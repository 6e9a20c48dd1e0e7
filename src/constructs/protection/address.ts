import { DataAwsNetworkInterfaces } from "@cdktf/provider-aws/lib/data-aws-network-interfaces";
import { DataAwsVpcs } from "@cdktf/provider-aws/lib/data-aws-vpcs";
import { call, hcl, text, type Value } from "../../hcl";
import { TAG } from "../../protocol";
import { ownPartsOf } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { isFresh, NOW } from "../core/stamps";
import { interfaceSubnetOf } from "../identity/interfaces";
import { protectionBuilder } from "./lists";

// At a new address a group starts from nothing, and Terraform destroys all that the old address has.

/** A module cannot see the state around it. So a new deployment of the same name in the same subnets counts as the old one. */
export function namesakeConditions(context: Context): Condition[] {
  if (!protectsAnything(context)) return [];
  const build = protectionBuilder(context);
  const namesakes = build
    .add(
      DataAwsNetworkInterfaces,
      "deployed_here",
      {
        tags: hcl`${{ [TAG.group]: context.name }}`,
        filter: [{ name: "tag-key", values: [TAG.deployment] }, placeOf(context)],
      },
      { comment: "If the first plan of a deployment finds any, the group has probably had another address so far." },
    )
    .get("ids");
  const place = context.group.spec.network ? "another range" : "other subnets";
  const twin = `A second deployment needs another name, ${place}, or protect: false for its first apply.`;
  return [
    {
      condition: hcl`self.input != ${NOW} || length(${namesakes}) == 0`,
      errorMessage: text`Group ${context.name} is deployed here already, with ${call("join", ", ", namesakes)}. ${adviceOf(context)} ${twin}`,
    },
  ];
}

/** In a stack, `since` outlives the group's address. That tells also where the subnets get a new address with it. */
export function movedConditions(context: Context, since: Ref): Condition[] {
  if (!context.host.sharesModule || !protectsAnything(context)) return [];
  return [
    {
      condition: hcl`!${isFresh(context.deployment)} || ${isFresh(since)}`,
      errorMessage: text`This stack has a group ${context.name} already. ${adviceOf(context)}`,
    },
  ];
}

function protectsAnything({ group }: Context): boolean {
  const protectedInterfaces = group.interfaces.filter(({ protect }) => protect).map(({ name }) => name);
  return ownPartsOf(group).some(({ kind, of }) =>
    kind === "interface" ? protectedInterfaces.includes(of) : group.spec.protect,
  );
}

function adviceOf({ host }: Context): string {
  const way = host.sharesModule
    ? "give the construct its old id as the prop movedFrom, which writes the moved blocks"
    : "add a moved block with from = module.OLD and to = module.NEW, or run berth moved if it was in a stack";
  return `If only its address has changed, this plan would destroy its addresses and volumes: ${way}.`;
}

/** The subnets of `network` are new at a new address, so its range stands for them. */
function placeOf(context: Context): { name: string; values: Value } {
  const { spec, servers, interfaces } = context.group;
  const build = protectionBuilder(context);
  if (spec.network) {
    const filter = [{ name: "cidr", values: [context.input("vpc_cidr")] }];
    const vpcs = build.add(DataAwsVpcs, "deployed_here", { tags: hcl`${{ [TAG.group]: context.name }}`, filter });
    return { name: "vpc-id", values: call("coalescelist", vpcs.get("ids"), ["none"]) };
  }
  const subnets = call(
    "distinct",
    servers.flatMap((server) => interfaces.slice(0, 1).map((first) => interfaceSubnetOf(context, server, first))),
  );
  const comment =
    "Those of each server's first interface. Through a local, or any change to a subnet would put off the lookup.";
  return { name: "subnet-id", values: build.local("subnets_of_the_group", subnets, comment) };
}
