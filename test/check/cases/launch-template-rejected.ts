import type { Cases } from "../support/case";
import {
  block,
  eni,
  fleet,
  FLEET_IN_SUBNET,
  FLEET_IN_ZONE,
  fromTemplate,
  IN_VPC,
  NETWORK,
  PINNED_TEMPLATE,
  resource,
  template,
} from "../support/hcl";

export const cases: Cases = {
  "a group lists subnets and its template names an interface": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      eni("app"),
      template(false, PINNED_TEMPLATE),
      after && fleet("app", 1, fixed ? FLEET_IN_ZONE : FLEET_IN_SUBNET, fromTemplate()),
    ],
    finds: ["error aws_autoscaling_group.app"],
    fails: "ValidationError",
  },
  "a group of two has a template that names an interface": {
    hcl: ({ after }) => [
      NETWORK,
      after && eni("app"),
      after && template(false, PINNED_TEMPLATE),
      after && fleet("app", 2, FLEET_IN_ZONE, fromTemplate()),
    ],
    finds: ["error aws_autoscaling_group.app"],
    fails: "ValidationError",
  },
  "a template has security groups beside an interface block": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      resource("aws_security_group.app", IN_VPC),
      template(
        false,
        !fixed && "vpc_security_group_ids = [aws_security_group.app.id]",
        block("network_interfaces", "device_index = 0", fixed && "security_groups = [aws_security_group.app.id]"),
      ),
      after && fleet("app", 1, FLEET_IN_SUBNET, fromTemplate()),
    ],
    finds: ["error aws_autoscaling_group.app"],
    unproven: "the lab accepts such a template",
  },
};
