import { DataAwsSubnet } from "@cdktf/provider-aws/lib/data-aws-subnet";
import { DataAwsVpc } from "@cdktf/provider-aws/lib/data-aws-vpc";
import { at, coalesce, type Expression, lookup, type Value } from "../../hcl";
import { labelOf, type Server, subnetNameOf } from "../../spec";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { addVpc, type OwnVpc, type VpcSubnet } from "./vpc";

// Where the servers are: in the group's own VPC, or in subnets that the caller names.

export function ownVpc(context: Context): OwnVpc | undefined {
  const { network } = context.group.spec;
  if (!network) return undefined;
  return context.once("vpc", () =>
    addVpc(context.main.in("network.tf"), {
      name: context.name,
      cidr: context.input("vpc_cidr"),
      subnets: network.subnets,
      tags: context.tags,
      region: () => context.region,
    }),
  );
}

export function subnetIdOf(context: Context, server: Server): Value {
  return ownSubnet(context, server)?.id ?? at(context.input("subnet_ids"), server.name);
}

/** The subnet of a throwaway eth0. */
export function bootSubnetOf(context: Context, server: Server): Value {
  return lookup(context.input("boot_subnet_ids"), [server.name], subnetIdOf(context, server));
}

export function zoneOf(context: Context, server: Server): Expression {
  return ownSubnet(context, server)?.zone ?? lookUp(context, server).get("availability_zone");
}

export function vpcIdOf(context: Context): Value {
  const comment = "Through a local, or any change to the VPC would put off a lookup.";
  return context.once("vpc id", () =>
    context.main.local("vpc_id", ownVpc(context)?.vpc.id ?? callersVpcId(context), comment),
  );
}

function callersVpcId(context: Context): Value {
  const given = context.input("vpc_id");
  const [first] = context.group.servers;
  return typeof given === "string" || !first ? given : coalesce(given, lookUp(context, first).get("vpc_id"));
}

/** In an account with many interfaces, EC2 refuses to list them by tags alone. */
export function vpcFilterOf(context: Context): { name: string; values: Value } {
  return { name: "vpc-id", values: [vpcIdOf(context)] };
}

export function vpcRangeOf(context: Context): Value {
  if (ownVpc(context)) return context.input("vpc_cidr");
  return context.once("vpc range", () =>
    context.main.add(DataAwsVpc, "this", { id: vpcIdOf(context) }).get("cidr_block"),
  );
}

export function ownSubnet(context: Context, server: Server): VpcSubnet | undefined {
  return ownVpc(context)?.subnets.get(subnetNameOf(context.group, server) ?? "");
}

function lookUp(context: Context, server: Server): Ref {
  return context.once(`subnet ${server.name}`, () =>
    context.of(server).add(DataAwsSubnet, labelOf(server.name), { id: subnetIdOf(context, server) }),
  );
}
