import type { Cases } from "../support/case";
import { IN_SUBNET, instance, subnet, vpc } from "../support/hcl";

export const cases: Cases = {
  "a VPC is renumbered and its subnet is not": {
    hcl: ({ after, fixed }) => [
      vpc(after ? "10.42.0.0/16" : "10.0.0.0/16"),
      subnet("a", fixed ? "${cidrsubnet(aws_vpc.main.cidr_block, 8, 1)}" : "10.0.1.0/24", "a"),
    ],
    finds: ["error aws_subnet.a"],
    fails: "InvalidSubnet.Range",
  },
  "a subnet is renumbered and a fixed address is not": {
    hcl: ({ after, fixed }) => [
      vpc(),
      subnet("a", after ? "10.0.2.0/24" : "10.0.1.0/24", "a"),
      instance(
        "app",
        false,
        IN_SUBNET,
        `private_ip = ${fixed ? "cidrhost(aws_subnet.a.cidr_block, 10)" : '"10.0.1.10"'}`,
      ),
    ],
    finds: ["error aws_instance.app"],
    fails: "InvalidParameterValue",
  },
};
