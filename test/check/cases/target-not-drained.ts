import type { Cases } from "../support/case";
import { IN_SUBNET, instance, NETWORK, registration, resource, targetGroup } from "../support/hcl";

export const cases: Cases = {
  "a registered instance is replaced": {
    hcl: ({ after, prepared }) => [
      NETWORK,
      targetGroup(80),
      instance("app", after, IN_SUBNET),
      prepared && resource("time_sleep.drain", 'destroy_duration = "1s"', "triggers = { id = aws_instance.app.id }"),
      registration("web", "aws_instance.app.id", prepared && "depends_on = [time_sleep.drain]"),
    ],
    finds: ["note aws_lb_target_group_attachment.web"],
  },
};
