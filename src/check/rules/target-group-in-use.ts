import { describeUses, type Usage, usesInTheWay } from "../analysis/users";
import type { Rule } from "../finding";

const USERS: Usage = {
  aws_lb_listener: ["default_action.target_group_arn", "default_action.forward.target_group.arn"],
  aws_lb_listener_rule: ["action.target_group_arn", "action.forward.target_group.arn"],
};

export const targetGroupInUse: Rule = {
  id: "target-group-in-use",
  severity: "error",
  summary: "A target group is deleted while a listener still forwards to it",
  *check(plan) {
    for (const group of plan.ofType("aws_lb_target_group").filter((it) => it.destroys)) {
      yield* describeUses(plan, group, usesInTheWay(plan, group, group.was("arn"), USERS), {
        outcome: "AWS refuses with ResourceInUse. Registrations that went before it stay gone.",
        reorder:
          "Give the target group create_before_destroy = true and a name_prefix in place of a name. " +
          "Keep instance ids out of its arguments, or the instances inherit the setting.",
      });
    }
  },
};
