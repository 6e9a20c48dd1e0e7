import { DataAwsNetworkInterfaces } from "@cdktf/provider-aws/lib/data-aws-network-interfaces";
import { call, hcl, text, type Value } from "../../hcl";
import { TAG } from "../../protocol";
import { type Interface, own, type Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import { NOW } from "../core/stamps";
import { vpcFilterOf } from "../network/subnets";
import { fixedIpv4s } from "./addresses";

const keyOf = (server: Server, part: Interface): string => `${server.name}/${part.name}`;

/**
 * Refuses a new fixed address that another interface has. AWS would do so only once the server has lost its Elastic IP, or
 * its instance. After a create-first change that failed, that other interface is the server's own old one.
 */
export function takenCondition(context: Context, server: Server, part: Interface): Condition {
  const refusal = call("lookup", lookUpTaken(context), keyOf(server, part), "");
  return { condition: hcl`${refusal} == ""`, errorMessage: refusal };
}

/** By `server/interface`, why it cannot have its addresses. */
function lookUpTaken(context: Context): Value {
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

    const found = holders.get("[key].ids");
    const refusal = text`Interface ${hcl`key`} cannot have its new address, which ${call("join", ", ", found)} has. If a change that failed has left that behind, finish the change first: apply its address with an image that works, and then this one. Otherwise free the address, or choose another.`;
    return build.local(
      "taken_addresses",
      hcl`{
  for key, it in ${namesakes.all} : key => ${refusal}
  if ${stamps.get("[key].input")} == ${NOW} && length(it.ids) > 0 && length(setsubtract(${found}, length(it.ids) == 1 ? it.ids : [])) > 0
}`,
      "An interface that has no namesake may keep what it has. One that is new or imported is not judged.",
    );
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
