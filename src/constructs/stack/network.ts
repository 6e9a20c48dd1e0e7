import { DataAwsRegion } from "@cdktf/provider-aws/lib/data-aws-region";
import type { InternetGateway } from "@cdktf/provider-aws/lib/internet-gateway";
import type { RouteTable } from "@cdktf/provider-aws/lib/route-table";
import type { Subnet } from "@cdktf/provider-aws/lib/subnet";
import type { Vpc } from "@cdktf/provider-aws/lib/vpc";
import { Construct } from "constructs";
import type { Expression } from "../../hcl";
import { parseNetwork, type VpcProps } from "../../spec";
import { Builder } from "../core/builder";
import { lift } from "../core/json-syntax";
import { addVpc } from "../network/vpc";
import { type HostProps, StackHost } from "./host";

export interface NetworkProps extends VpcProps, HostProps {
  /**
   * For the `Name` tags.
   * @default - the construct's id
   */
  readonly name?: string;
  /**
   * Tags for every resource.
   * @default {}
   */
  readonly tags?: Record<string, string>;
}

/** A small VPC with public subnets, ordered so that a change of its range finishes in one apply. */
export class Network extends Construct {
  readonly vpcId: string;
  /** Use these rather than the subnets' own ids: they order whatever uses them around the gateway. */
  readonly subnetIds: Readonly<Record<string, string>>;
  readonly vpc: Vpc;
  readonly gateway: InternetGateway;
  readonly routeTable: RouteTable;
  readonly subnets: Readonly<Record<string, Subnet>>;

  constructor(scope: Construct, id: string, { name = id, tags = {}, provider, movedFrom, ...network }: NetworkProps) {
    super(scope, id);
    const host = new StackHost(this, { provider, movedFrom });
    const build = new Builder(host);
    let region: Expression | undefined;
    const made = addVpc(build, {
      ...parseNetwork(network, () => this.node.path),
      name,
      tags: lift(tags),
      region: () => (region ??= build.add(DataAwsRegion, "current", {}).get("region")),
    });
    const subnets = [...made.subnets];
    this.vpcId = host.token("vpc_id", made.vpc.id);
    this.subnetIds = Object.fromEntries(subnets.map(([key, subnet]) => [key, host.token(key, subnet.id)]));
    this.vpc = made.vpc.element;
    this.gateway = made.gateway.element;
    this.routeTable = made.routeTable.element;
    this.subnets = Object.fromEntries(subnets.map(([key, { subnet }]) => [key, subnet.element]));
  }
}
