import { DataAwsEc2InstanceType } from "@cdktf/provider-aws/lib/data-aws-ec2-instance-type";
import { call, type Expression, hcl, type Text, text, type Value } from "../hcl";
import { labelOf, type Server } from "../spec";
import type { Condition, Ref } from "./builder";
import type { Context } from "./context";
import type { Identity } from "./identity";
import { instanceTypeOf } from "./machine";
import { builderOf } from "./preflight-stamps";

/** EC2 answers a mistyped name with an error that repeats it. */
export function lookUpType(context: Context, server: Server): Ref {
  const config = { instanceType: instanceTypeOf(context, server) };
  return builderOf(context, server).add(DataAwsEc2InstanceType, labelOf(server.name), config);
}

export function typeConditions(context: Context, { server, interfaces }: Identity, type: Ref): Condition[] {
  const { spec, createsFirst } = context.group;
  const name = type.get("instance_type");
  const holds = (limit: Expression, needed: Text, what: string, remark = ""): Condition => ({
    condition: hcl`${limit} >= ${needed}`,
    errorMessage: text`${name} holds ${limit} ${what}, and server ${server.name} needs ${needed}${remark}. Use a larger type.`,
  });
  const addresses = (version: 4 | 6): Condition[] => {
    const needed = largestOf(interfaces.map(({ addressCounts }) => addressCounts[version]));
    // Every type holds one IPv4 address.
    if (needed === 0 || (needed === 1 && version === 4)) return [];
    return [
      holds(type.get(`maximum_ipv${version}_addresses_per_interface`), needed, `IPv${version} addresses an interface`),
    ];
  };

  const needed = interfaces.length + (createsFirst ? 1 : 0);
  const remark = createsFirst ? ", counting the throwaway eth0" : "";
  const spot = {
    condition: hcl`contains(${type.get("supported_usages_classes")}, "spot")`,
    errorMessage: text`There is no Spot capacity of ${name}. Use another type, or remove spot from the spec.`,
  };
  return [
    ...(needed > 1 ? [holds(slotsOf(context, server, type), needed, "network interfaces", remark)] : []),
    ...addresses(4),
    ...addresses(6),
    ...(spec.spot ? [spot] : []),
  ];
}

function slotsOf(context: Context, server: Server, type: Ref): Expression {
  const firstCard = hcl`[for card in ${type.get("network_cards")} : card.maximum_interfaces if card.index == 0]`;
  const slots = call("min", type.get("maximum_network_interfaces"), hcl`${firstCard}...`);
  const comment = "Interfaces are attached to the first network card only.";
  return hcl`${builderOf(context, server).local(labelOf(server.name, "slots"), slots, comment)}`;
}

function largestOf(counts: readonly (number | Expression)[]): number | Expression {
  const fixed = Math.max(...counts.filter((count) => typeof count === "number"), 0);
  const open: Value[] = counts.filter((count) => typeof count !== "number");
  return open.length > 0 ? call("max", fixed, ...open) : fixed;
}
