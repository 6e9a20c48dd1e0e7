import { describeUses, type Usage, usesInTheWay } from "../analysis/users";
import type { Rule } from "../finding";

const USERS: Usage = Object.fromEntries(
  [
    "aws_ec2_transit_gateway_vpc_attachment",
    "aws_egress_only_internet_gateway",
    "aws_internet_gateway",
    "aws_internet_gateway_attachment",
    "aws_network_acl",
    "aws_route_table",
    "aws_security_group",
    "aws_subnet",
    "aws_vpc_endpoint",
    "aws_vpn_gateway",
    "aws_vpn_gateway_attachment",
  ].map((type) => [type, ["vpc_id"]]),
);

export const vpcInUse: Rule = {
  id: "vpc-in-use",
  severity: "error",
  summary: "A VPC is deleted while something is still in it",
  *check(plan) {
    for (const vpc of plan.ofType("aws_vpc").filter((it) => it.destroys)) {
      const id = vpc.was("id");
      const uses = usesInTheWay(plan, vpc, id, USERS).filter(({ user }) => {
        if (!user.type.endsWith("_gateway")) return true;
        // A gateway only reads its VPC back where an attachment owns the link. One that moves is for gateway-order.
        const isAttached = plan.where(`${user.type}_attachment`, "vpc_id", id).length > 0;
        return !isAttached && !(user.type === "aws_internet_gateway" && user.updates && user.changes("vpc_id"));
      });
      yield* describeUses(plan, vpc, uses, {
        outcome: "AWS refuses with DependencyViolation.",
        reorder: `Have each of them replaced with the VPC: replace_triggered_by = [${vpc.label}.id].`,
      });
    }
  },
};
