import { indexBy, once } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { destroy, type ApplyStep, write } from "./order";

/** A public address that is mapped into a VPC, and so keeps its internet gateway attached. */
export interface PublicAddress {
  readonly owner: Resource;
  readonly vpcId: string | undefined;
  /** The steps, any one of which ends the mapping. */
  readonly releases: readonly ApplyStep[];
}

export const publicAddressesByVpc = once((plan: Plan) => {
  return indexBy([...elasticAddresses(plan), ...assignedAddresses(plan)], ({ vpcId }) => [vpcId]);
});

function* elasticAddresses(plan: Plan): Generator<PublicAddress> {
  const associated = new Set<string | undefined>();
  for (const owner of plan.ofType("aws_eip_association")) {
    if (owner.was("id") === undefined) continue;
    associated.add(owner.was("allocation_id"));
    const hosts = hostsOf(plan, owner.was("network_interface_id"), owner.was("instance_id"));
    yield { owner, vpcId: vpcOf(plan, hosts), releases: destroys([owner, hosts[0]]) };
  }
  for (const owner of plan.ofType("aws_eip")) {
    if (associated.has(owner.was("id"))) continue;
    const hosts = hostsOf(plan, owner.was("network_interface"), owner.was("instance"));
    const moves = owner.updates && (owner.changes("instance") || owner.changes("network_interface"));
    yield {
      owner,
      vpcId: vpcOf(plan, hosts),
      releases: [...destroys([owner, hosts[0]]), ...(moves ? [write(owner)] : [])],
    };
  }
}

function* assignedAddresses(plan: Plan): Generator<PublicAddress> {
  const isElastic = (ip?: string): boolean =>
    ["aws_eip", "aws_eip_association"].some((type) => plan.where(type, "public_ip", ip).length > 0);
  const owners = [
    ...plan.ofType("aws_instance").filter((it) => it.was("public_ip") !== undefined && !isElastic(it.was("public_ip"))),
    ...plan.ofType("aws_nat_gateway").filter((it) => it.was("allocation_id") !== undefined),
    ...plan.ofType("aws_lb", "aws_elb").filter((it) => it.was("internal") === "false"),
  ];
  for (const owner of owners) yield { owner, vpcId: vpcOf(plan, [owner]), releases: destroys([owner]) };
}

/** The interface first: where it is a resource of its own, it keeps the address when the instance goes. */
function hostsOf(plan: Plan, interfaceId?: string, instanceId?: string): Resource[] {
  const hosts = [plan.withId("aws_network_interface", interfaceId), plan.withId("aws_instance", instanceId)];
  return hosts.filter((host) => host !== undefined);
}

function vpcOf(plan: Plan, [host]: readonly Resource[]): string | undefined {
  const id = host?.was("subnet_id") ?? host?.was("subnets");
  return host?.was("vpc_id") ?? (plan.withId("aws_subnet", id) ?? plan.withId("data.aws_subnet", id))?.was("vpc_id");
}

function destroys(resources: readonly (Resource | undefined)[]): ApplyStep[] {
  return resources.flatMap((it) => (it?.destroys ? [destroy(it)] : []));
}
