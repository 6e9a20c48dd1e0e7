import type { Lab } from "..";
import { publicIpOf, type NetworkInterface, type Params } from "../world";

/** A list in a reply of moto's is an array, a single item, or either of those under `item`. */
function list(value: Params | undefined): Params[] {
  return [value?.item ?? value ?? []].flat().filter(Boolean);
}

/**
 * Says whether an ENI can reach the AWS APIs: its subnet's default route leads to a NAT, or to an internet gateway
 * and it has a public address. Once a subnet has a default route, that is remembered.
 */
export function wayOut(lab: Lab): (eni: NetworkInterface) => Promise<boolean> {
  const defaults = new Map<string, Params | undefined>();

  async function defaultRoute({ vpcId, subnetId }: NetworkInterface): Promise<Params | undefined> {
    const reply = await lab.call("ec2", "DescribeRouteTables", { Filter: [{ Name: "vpc-id", Value: [vpcId] }] });
    const find = (test: (association: Params) => boolean) =>
      list(reply.routeTableSet).find((table) => list(table.associationSet).some(test));
    const table = find((each) => each.subnetId === subnetId) ?? find((each) => String(each.main) === "true");
    return list(table?.routeSet).find((route) => route.destinationCidrBlock === "0.0.0.0/0");
  }

  return async (eni) => {
    if (!defaults.get(eni.subnetId)) defaults.set(eni.subnetId, await defaultRoute(eni));
    const route = defaults.get(eni.subnetId);
    if (!route) return false;
    return !String(route.gatewayId).startsWith("igw-") || publicIpOf(lab.world, eni) !== undefined;
  };
}
