import type { Cases } from "../support/case";
import { ignoring, IN_SUBNET, IN_VPC, resource, subnet, vpc } from "../support/hcl";

export const cases: Cases = {
  "a VPC is replaced under a security group that ignores the change": {
    hcl: ({ after, fixed }) => [
      vpc(`10.${Number(after)}.0.0/16`),
      resource("aws_security_group.app", IN_VPC, !fixed && ignoring("vpc_id")),
    ],
    finds: ["error aws_vpc.main"],
    says: ["aws_security_group.app"],
    fails: "DependencyViolation",
    stallsAt: "aws_vpc.main",
  },
  "a VPC is replaced with all that is in it": {
    hcl: ({ after }) => [
      vpc(`10.${Number(after)}.0.0/16`),
      subnet("a", `10.${Number(after)}.1.0/24`, "a"),
      resource("aws_security_group.app", IN_VPC),
      resource("aws_route_table.main", IN_VPC),
      resource("aws_route_table_association.a", IN_SUBNET, "route_table_id = aws_route_table.main.id"),
    ],
    finds: [],
  },
};
