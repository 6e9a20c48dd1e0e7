import { DataAwsNetworkInterfaces } from "@cdktf/provider-aws/lib/data-aws-network-interfaces";
import { at, call, hcl, text, type Value } from "../../hcl";
import { TAG } from "../../protocol";
import { type Interface, labelOf, own, type Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { addStamp, builderOf, isFresh, NOW } from "../core/stamps";
import { vpcFilterOf } from "../network/subnets";
import { fixedIpv4s } from "./addresses";

const keyOf = (server: Server, part: Interface): string => `${server.name}/${part.name}`;

/**
 * Refuses a new fixed address that another interface has. AWS would do so only once the server has lost its Elastic IP, or
 * its instance. After a create-first change that failed, that other interface is the server's own old one.
 */
export function takenConditions(context: Context, server: Server, part: Interface): Condition[] {
  const { holders, obstacles } = lookUpTaken(context);
  const key = keyOf(server, part);
  const inTheWay = hcl`${obstacles}[${key}]`;
  const isFree = {
    condition: hcl`length(${inTheWay}) == 0`,
    errorMessage: text`Interface ${key} cannot have its new address, which ${call("join", ", ", inTheWay)} has. If a change that failed has left that behind, finish the change first: apply its address with an image that works, and then this one. Otherwise free the address, or choose another.`,
  };
  if (context.group.lifecycle !== "handover" || !own(server.interfaces, part.name)?.secondaryIps) return [isFree];

  const stamp = (ending: string, comment: string, trigger?: Value): Value =>
    isFresh(addStamp(builderOf(context, server), labelOf(server.name, part.name, ending), comment, trigger));
  const primary = at(context.input("private_ips"), server.name, part.name);
  const isNew = stamp("primary", "The time of the last plan that gave the interface a primary address.", primary);
  const isFirst = stamp("listed", "The time of the first plan that listed its addresses.");
  const leavesOld = {
    condition: hcl`!${isNew} || ${isFirst} || length(${holders.get(`["${key}"].ids`)}) == 0`,
    errorMessage: `Interface ${key} cannot have a new primary address and one that is in use, since the new interface is made while the old one serves. Give it other addresses first, and those in a later apply.`,
  };
  return [isFree, leavesOld];
}

/** By `server/interface`: the interfaces that have one of its addresses, and the ids of those that are in its way. */
function lookUpTaken(context: Context): { holders: Ref; obstacles: Value } {
  return context.once("taken addresses", () => {
    const build = context.main.in("preflight.tf");
    const forEach = build.local("fixed_addresses", fixedAddressesOf(context));
    const stamps = build.add(
      TerraformData,
      "fixed_addresses",
      { input: NOW, triggersReplace: hcl`join(" ", each.value)` },
      {
        comment: "The time of the last plan that changed an interface's fixed addresses.",
        forEach,
        lifecycle: { ignoreChanges: ["input"] },
      },
    );

    const vpc = vpcFilterOf(context);
    // AWS takes no filter without a value.
    const wanted = { name: "addresses.private-ip-address", values: hcl`coalescelist(each.value, ["0.0.0.0"])` };
    const holders = build.add(DataAwsNetworkInterfaces, "holders", { filter: [vpc, wanted] }, { forEach });
    const names = { [TAG.server]: hcl`split("/", each.key)[0]`, [TAG.interface]: hcl`split("/", each.key)[1]` };
    const tags = hcl`${{ ...context.deploymentTag, ...names }}`;
    const namesakes = build.add(DataAwsNetworkInterfaces, "own", { tags, filter: [vpc] }, { forEach });

    const obstacles = build.local(
      "taken_addresses",
      hcl`{
  for key, it in ${namesakes.all} : key => setsubtract(
    length(it.ids) > 0 ? ${holders.get("[key].ids")} : [],
    length(it.ids) > 1 && ${stamps.get("[key].input")} == ${NOW} ? [] : it.ids,
  )
}`,
      "An interface may keep what it has, and not take what a failed change has left behind. One that is new or imported is not judged.",
    );
    return { holders, obstacles };
  });
}

function fixedAddressesOf(context: Context): Value {
  const { servers, interfaces } = context.group;
  const entries = servers.flatMap((server) =>
    interfaces
      .filter((part) => !own(server.interfaces, part.name)?.id)
      .map((part) => [keyOf(server, part), fixedIpv4s(context, server, part) ?? []] as const),
  );
  return Object.fromEntries(entries);
}
