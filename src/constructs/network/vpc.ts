import { InternetGateway } from "@cdktf/provider-aws/lib/internet-gateway";
import { Route } from "@cdktf/provider-aws/lib/route";
import { RouteTable } from "@cdktf/provider-aws/lib/route-table";
import { RouteTableAssociation } from "@cdktf/provider-aws/lib/route-table-association";
import { Subnet } from "@cdktf/provider-aws/lib/subnet";
import { Vpc } from "@cdktf/provider-aws/lib/vpc";
import { call, type Expression, merge, type Text, text, type Value } from "../../hcl";
import { labelOf } from "../../spec";
import type { Builder } from "../core/builder";
import type { Ref } from "../core/ref";

export interface VpcSettings {
  readonly name: Text;
  readonly cidr: Value;
  readonly subnets: Readonly<Record<string, { readonly zone: string; readonly index: number }>>;
  readonly tags: Value;
  /** Only looked up if a zone is given by its letter. */
  readonly region: () => Expression;
}

export interface VpcSubnet {
  readonly subnet: Ref<Subnet>;
  /** Known only once the subnet has its way out, so that whatever uses it is ordered around the gateway. */
  readonly id: Expression;
  readonly zone: Expression;
}

export interface OwnVpc {
  readonly vpc: Ref<Vpc>;
  readonly gateway: Ref<InternetGateway>;
  readonly routeTable: Ref<RouteTable>;
  readonly subnets: ReadonlyMap<string, VpcSubnet>;
}

export function addVpc(build: Builder, { name, cidr, subnets, tags, region }: VpcSettings): OwnVpc {
  const named = (Name: Text): Value => merge({ Name }, tags);
  const vpc = build.add(Vpc, "this", { cidrBlock: cidr, enableDnsHostnames: true, tags: named(name) });
  const gateway = build.add(
    InternetGateway,
    "this",
    { vpcId: vpc.id, tags: named(name) },
    {
      comment:
        "Replaced with its VPC. Left alone, Terraform would move it while servers still have public addresses in the " +
        "old VPC, and that detachment never ends.",
      lifecycle: { replaceTriggeredBy: [vpc.id] },
    },
  );
  const routeTable = build.add(RouteTable, "public", { vpcId: vpc.id, tags: named(text`${name}-public`) });
  const route = build.add(Route, "internet", {
    routeTableId: routeTable.id,
    destinationCidrBlock: "0.0.0.0/0",
    gatewayId: gateway.id,
  });

  const made = Object.entries(subnets).map(([key, { zone, index }], position): [string, VpcSubnet] => {
    const subnet = build.add(Subnet, labelOf(key), {
      vpcId: vpc.id,
      cidrBlock: call("cidrsubnet", cidr, 8, index),
      availabilityZone: zone.length === 1 ? text`${region()}${zone}` : zone,
      tags: named(text`${name}-${key}`),
    });
    const comment =
      "Servers take their subnet id from here, not from the subnet. That brings them up after the gateway, and takes " +
      "them and their public addresses down before it.";
    const association = build.add(
      RouteTableAssociation,
      labelOf(key),
      { subnetId: subnet.id, routeTableId: routeTable.id },
      { comment: position === 0 ? comment : undefined, dependsOn: [route] },
    );
    return [key, { subnet, id: association.get("subnet_id"), zone: subnet.get("availability_zone") }];
  });
  return { vpc, gateway, routeTable, subnets: new Map(made) };
}
