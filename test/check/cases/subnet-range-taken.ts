import type { Cases } from "../support/case";
import { CREATE_FIRST, IN_SUBNET, instance, SECOND_SUBNET, subnet, vpc } from "../support/hcl";

const fails = "InvalidSubnet.Conflict";

export const cases: Cases = {
  "a create-first subnet moves to another zone with its range": {
    hcl: ({ after, fixed }) => [
      vpc(),
      subnet("a", fixed ? "10.0.2.0/24" : "10.0.1.0/24", after ? "b" : "a", CREATE_FIRST),
    ],
    finds: ["error aws_subnet.a"],
    fails,
  },
  "a subnet grows, and inherits create-first from an instance": {
    hcl: ({ after }) => [
      vpc(),
      subnet("a", after ? "10.0.0.0/23" : "10.0.1.0/24", "a"),
      instance("app", false, IN_SUBNET, CREATE_FIRST),
    ],
    finds: ["error aws_subnet.a"],
    says: ["aws_instance.app"],
    fails,
  },
  "a subnet grows destroy-first": {
    hcl: ({ after }) => [vpc(), subnet("a", after ? "10.0.0.0/23" : "10.0.1.0/24", "a")],
    finds: [],
  },
  "a subnet grows over one that stays": {
    hcl: ({ after }) => [vpc(), subnet("a", after ? "10.0.0.0/22" : "10.0.1.0/24", "a"), SECOND_SUBNET],
    finds: ["error aws_subnet.a"],
    says: ["aws_subnet.b holds it"],
    fails,
  },
  "a range passes from one key of a for_each to another": {
    hcl: ({ after }) => [
      vpc(),
      subnet("a", "10.0.1.0/24", "a", `for_each = toset(["${after ? "private" : "public"}"])`),
    ],
    finds: ['error aws_subnet.a["private"]'],
    isRace: true,
  },
  "a create-first subnet keeps its range in a new VPC": {
    hcl: ({ after }) => [vpc(after ? "10.0.0.0/17" : "10.0.0.0/16"), subnet("a", "10.0.1.0/24", "a", CREATE_FIRST)],
    finds: [],
  },
};
