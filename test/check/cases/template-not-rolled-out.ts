import type { Cases } from "../support/case";
import { fleet, FLEET_IN_SUBNET, fromTemplate, NETWORK, refresh, template } from "../support/hcl";

export const cases: Cases = {
  "a group with a refresh follows $Latest": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      template(after),
      fleet(
        "app",
        1,
        FLEET_IN_SUBNET,
        fromTemplate(fixed ? undefined : '"$Latest"'),
        refresh("min_healthy_percentage = 0"),
      ),
    ],
    finds: ["warning aws_autoscaling_group.app"],
    says: ["aws_launch_template.app.latest_version"],
    unproven: "the lab runs no instance refresh",
  },
  "a group is held at a numbered version": {
    hcl: ({ after }) => [
      NETWORK,
      template(after),
      fleet("app", 1, FLEET_IN_SUBNET, fromTemplate("1"), refresh("min_healthy_percentage = 0")),
    ],
    finds: [],
  },
};
