import type { Cases } from "../support/case";
import {
  attachment,
  block,
  eni,
  fleet,
  FLEET_IN_SUBNET,
  fromTemplate,
  ignoring,
  IN_SUBNET,
  IN_VPC,
  instance,
  NETWORK,
  PINNED,
  resource,
  STOP_FIRST,
  targetGroup,
  template,
  volume,
} from "../support/hcl";

export const cases: Cases = {
  "an instance and its interface disagree on source_dest_check": {
    hcl: ({ midway, after, fixed }) => [
      NETWORK,
      eni("app", `source_dest_check = ${!(midway || after)}`),
      instance("app", false, PINNED, fixed && ignoring("source_dest_check")),
    ],
    finds: ["warning aws_instance.app"],
  },
  "security_groups is given ids": {
    hcl: ({ fixed }) => [
      NETWORK,
      resource("aws_security_group.app", IN_VPC),
      instance(
        "app",
        false,
        IN_SUBNET,
        `${fixed ? "vpc_security_group_ids" : "security_groups"} = [aws_security_group.app.id]`,
      ),
    ],
    finds: ["warning aws_instance.app"],
    says: ["vpc_security_group_ids"],
  },
  "an inline disk stands beside an attachment": {
    hcl: () => [
      NETWORK,
      volume("data"),
      instance(
        "app",
        false,
        IN_SUBNET,
        block("ebs_block_device", 'device_name = "/dev/sdg"', "volume_size = 8", "delete_on_termination = false"),
      ),
      attachment("app", STOP_FIRST),
    ],
    finds: ["warning aws_instance.app"],
    says: ["ebs_block_device"],
  },
  "volume_tags covers a volume that has tags": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      volume("data", undefined, 'tags = { Backup = "daily" }'),
      instance("app", false, IN_SUBNET, after && !fixed && 'volume_tags = { Team = "edge" }'),
      attachment("app", STOP_FIRST),
    ],
    finds: ["warning aws_instance.app"],
  },
  "an interface attaches itself to an instance that is replaced": {
    hcl: ({ after }) => [
      NETWORK,
      instance("app", after, IN_SUBNET),
      eni("app", block("attachment", "instance = aws_instance.app.id", "device_index = 1")),
    ],
    finds: ["warning aws_network_interface.app"],
    unproven: "it depends on the provider's version",
  },
  "a group and an attachment both list target groups": {
    hcl: ({ after }) => [
      NETWORK,
      targetGroup(80),
      template(false),
      fleet("app", 0, FLEET_IN_SUBNET, fromTemplate(), after && "target_group_arns = []"),
      resource(
        "aws_autoscaling_attachment.web",
        "autoscaling_group_name = aws_autoscaling_group.app.name",
        "lb_target_group_arn = aws_lb_target_group.web.arn",
      ),
    ],
    finds: ["warning aws_autoscaling_group.app"],
  },
};
