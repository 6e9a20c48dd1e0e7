import type { Cases } from "../support/case";
import {
  CREATE_FIRST,
  fleet,
  FLEET_IN_SUBNET,
  fromTemplate,
  ignoring,
  IMPATIENT,
  IN_SUBNET,
  instance,
  resource,
  SECOND_SUBNET,
  subnet,
  template,
  vpc,
  type Line,
} from "../support/hcl";

const renumbered = (after: boolean, ...lines: Line[]) =>
  subnet("a", after ? "10.0.9.0/24" : "10.0.1.0/24", "a", IMPATIENT, ...lines);
const fails = "DependencyViolation";

export const cases: Cases = {
  "a subnet is replaced under an instance that ignores the change": {
    hcl: ({ after, fixed }) => [
      vpc(),
      renumbered(after),
      instance("app", false, IN_SUBNET, !fixed && ignoring("subnet_id")),
    ],
    finds: ["error aws_subnet.a"],
    fails,
  },
  "a subnet is replaced with its instance": {
    hcl: ({ after }) => [vpc(), renumbered(after), instance("app", false, IN_SUBNET)],
    finds: [],
  },
  "a subnet is replaced under an Auto Scaling group": {
    hcl: ({ after }) => [vpc(), renumbered(after), template(false), fleet("app", 1, FLEET_IN_SUBNET, fromTemplate())],
    finds: ["error aws_subnet.a"],
    fails,
  },
  "one of the two subnets of a group of one is replaced": {
    hcl: ({ after }) => [
      vpc(),
      renumbered(after),
      SECOND_SUBNET,
      template(false),
      fleet("app", 1, "vpc_zone_identifier = [aws_subnet.a.id, aws_subnet.b.id]", fromTemplate()),
    ],
    finds: ["note aws_subnet.a"],
    unproven: "the group chooses the subnet",
  },
  "a subnet is replaced under a load balancer": {
    hcl: ({ after, fixed }) => [
      vpc(),
      renumbered(after, fixed && CREATE_FIRST),
      SECOND_SUBNET,
      resource("aws_lb.web", "internal = true", "subnets = [aws_subnet.a.id, aws_subnet.b.id]"),
    ],
    finds: ["error aws_subnet.a"],
    unproven: "a load balancer has no interfaces in the lab",
  },
};
