import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { capacityOf } from "../analysis/servers";
import { describeUses, type Usage, type Use, useBy, usesInTheWay } from "../analysis/users";
import type { Rule } from "../finding";

/** What has a network interface in each subnet that it names. */
const USERS: Usage = {
  aws_ec2_transit_gateway_vpc_attachment: ["subnet_ids"],
  aws_efs_mount_target: ["subnet_id"],
  aws_elb: ["subnets"],
  aws_instance: ["subnet_id"],
  aws_lambda_function: ["vpc_config.subnet_ids"],
  aws_lb: ["subnets", "subnet_mapping.subnet_id"],
  aws_nat_gateway: ["subnet_id"],
  aws_network_interface: ["subnet_id"],
  aws_route53_resolver_endpoint: ["ip_address.subnet_id"],
  aws_spot_instance_request: ["subnet_id"],
  aws_vpc_endpoint: ["subnet_ids"],
};

const WORDS = {
  outcome: "AWS refuses with DependencyViolation, and the provider retries for 20 minutes before it fails.",
  reorder:
    "Add the new subnet beside the old one and move its users in one apply, then remove the old one. " +
    "If the two ranges do not overlap, create_before_destroy = true on the subnet does the same.",
};

export const subnetInUse: Rule = {
  id: "subnet-in-use",
  severity: "error",
  summary: "A subnet is deleted while something still has an interface in it",
  *check(plan) {
    for (const subnet of plan.ofType("aws_subnet").filter((it) => it.destroys)) {
      const fleets = usesByFleets(plan, subnet);
      const certain = fleets.filter(({ user }) => isSurelyHit(plan, user));
      const uses = [...usesInTheWay(plan, subnet, subnet.was("id"), USERS), ...certain];
      if (uses.length > 0) {
        yield* describeUses(plan, subnet, uses, WORDS);
        continue;
      }
      for (const problem of describeUses(plan, subnet, fleets, WORDS)) {
        const message = `${problem.message} The plan does not show whether the group has an instance in this subnet.`;
        yield { ...problem, message, severity: "note" };
      }
    }
  },
};

/** A group spreads its instances over its subnets, so it is hit if it has more than the subnets that stay. */
function isSurelyHit(plan: Plan, fleet: Resource): boolean {
  const staying = fleet.before("vpc_zone_identifier").filter((id) => !plan.withId("aws_subnet", id)?.destroys);
  return capacityOf(fleet, "before") > staying.length;
}

function usesByFleets(plan: Plan, subnet: Resource): Use[] {
  const id = subnet.was("id") ?? "";
  return plan
    .where("aws_autoscaling_group", "vpc_zone_identifier", id)
    .filter((fleet) => capacityOf(fleet, "before") > 0)
    .flatMap((fleet) => useBy(plan, subnet, fleet, fleet.after("vpc_zone_identifier").includes(id)));
}
