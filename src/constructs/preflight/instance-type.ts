import { DataAwsEc2InstanceType } from "@cdktf/provider-aws/lib/data-aws-ec2-instance-type";
import { call, type Expression, hcl, type Text, text, type Value } from "../../hcl";
import { labelOf, own, type Server } from "../../spec";
import type { Builder, Condition } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { builderOf } from "../core/stamps";
import type { Identity } from "../identity/identity";
import type { PinnedInterface } from "../identity/interfaces";
import { instanceTypeOf } from "../servers/machine";

// Longer than a server's name, so that no server's own lookup has the label.
const FALLBACK = "type_to_fall_back_on_in_position";

export interface TypeLookup {
  readonly label: string;
  readonly type: Ref;
}

/** Each type that the server may run on. EC2 answers a mistyped name with an error that repeats it. */
export function lookUpTypes(context: Context, server: Server): TypeLookup[] {
  const lookUp = (build: Builder, label: string, instanceType: Value): TypeLookup => ({
    label,
    type: build.add(DataAwsEc2InstanceType, label, { instanceType }),
  });
  const own = lookUp(builderOf(context, server), labelOf(server.name), instanceTypeOf(context, server));
  const fallbacks = context.once("fallback types", () =>
    (context.group.spec.fallbackInstanceTypes ?? []).map((type, index) =>
      lookUp(context.main.in("preflight.tf"), `${FALLBACK}_${index + 1}`, type),
    ),
  );
  return [own, ...fallbacks];
}

export function typeConditions(context: Context, { server, interfaces }: Identity, lookup: TypeLookup): Condition[] {
  const { type } = lookup;
  const { spec, lifecycle } = context.group;
  const name = type.get("instance_type");
  const holds = (limit: Expression, needed: Text, what: string, ending: string): Condition => ({
    condition: hcl`${limit} >= ${needed}`,
    errorMessage: text`${name} holds ${limit} ${what}, and server ${server.name} needs ${needed}${ending}`,
  });
  const addresses = (version: 4 | 6): Condition[] => {
    const needed = largestOf(interfaces.map(({ addressCounts }) => addressCounts[version]));
    // Every type holds one IPv4 address.
    if (needed === 0 || (needed === 1 && version === 4)) return [];
    const limit = type.get(`maximum_ipv${version}_addresses_per_interface`);
    const fix = "Use fewer, or a larger type. A running server needs that type first, in a change of its own.";
    return [holds(limit, needed, `IPv${version} addresses an interface`, `. ${fix}`)];
  };

  const needed = interfaces.length + (lifecycle === "handover" ? 1 : 0);
  const remark = lifecycle === "handover" ? ", counting the throwaway eth0" : "";
  const spot = {
    condition: hcl`contains(${type.get("supported_usages_classes")}, "spot")`,
    errorMessage: text`There is no Spot capacity of ${name}. Use another type, or remove spot from the spec.`,
  };
  return [
    ...(needed > 1
      ? [holds(slotsOf(context, server, lookup), needed, "network interfaces", `${remark}. Use a larger type.`)]
      : []),
    ...addresses(4),
    ...addresses(6),
    ...interfaces.flatMap((pinned) => keptAddressConditions(server, pinned, type)),
    ...(spec.spot ? [spot] : []),
  ];
}

/**
 * Where the spec gives no number of addresses, the provider leaves those that the interface has. Each has a condition of
 * its own, since one unknown value would put off the verdict on all.
 */
function keptAddressConditions(server: Server, { part, resource }: PinnedInterface, type: Ref): Condition[] {
  if (!resource) return [];
  const fits = (version: 4 | 6, attribute: string): Condition => {
    const limit = call("coalesce", type.get(`maximum_ipv${version}_addresses_per_interface`), 0);
    const count = call("length", resource.get(attribute));
    const fault = text`${type.get("instance_type")} holds ${limit} IPv${version} addresses an interface, and ${part.name} of server ${server.name} has ${count}`;
    return {
      condition: hcl`${limit} >= ${count}`,
      errorMessage: text`${fault}. Taking them out of the spec removes none: unassign them in EC2, or use a larger type.`,
    };
  };
  const namesIpv4s = part.secondaryIpCount > 0 || own(server.interfaces, part.name)?.secondaryIps;
  return [...(namesIpv4s ? [] : [fits(4, "private_ips")]), ...(part.ipv6 ? [] : [fits(6, "ipv6_addresses")])];
}

function slotsOf(context: Context, server: Server, { label, type }: TypeLookup): Expression {
  const firstCard = hcl`[for card in ${type.get("network_cards")} : card.maximum_interfaces if card.index == 0]`;
  const slots = call("min", type.get("maximum_network_interfaces"), hcl`${firstCard}...`);
  const comment = "Interfaces are attached to the first network card only.";
  const build = label.startsWith(FALLBACK) ? context.main.in("preflight.tf") : builderOf(context, server);
  return hcl`${context.once(`${label} slots`, () => build.local(`${label}_slots`, slots, comment))}`;
}

function largestOf(counts: readonly (number | Expression)[]): number | Expression {
  const fixed = Math.max(...counts.filter((count) => typeof count === "number"), 0);
  const open: Value[] = counts.filter((count) => typeof count !== "number");
  return open.length > 0 ? call("max", fixed, ...open) : fixed;
}
