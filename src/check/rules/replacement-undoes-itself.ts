import type { Plan } from "../../terraform/plan/plan";
import { canMove, movedBlock } from "../advice";
import { type Conflict, conflictsOver } from "../analysis/claims";
import type { Slot } from "../analysis/slot";
import { causeOfCreateFirst } from "../analysis/create-first";
import { doubtOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";

interface Link extends Slot {
  /** What is left once the old object's destroy has run. */
  readonly result: string;
}

const link = (type: string, result: string, path: string, ...scope: string[]): Link => ({
  type: `aws_${type}`,
  result,
  paths: [path],
  scope,
});

/** Resources whose create succeeds where the thing already exists, so that the old and the new object are one. */
const LINKS: readonly Link[] = [
  {
    ...link("lb_target_group_attachment", "the target deregistered", "target_id", "target_group_arn", "port"),
    defaults: {
      port: (plan, it) =>
        plan.withId("aws_lb_target_group", it.was("target_group_arn") ?? it.willBe("target_group_arn"))?.was("port"),
    },
  },
  link("elb_attachment", "the instance deregistered", "instance", "elb"),
  link("autoscaling_attachment", "the target group detached", "lb_target_group_arn", "autoscaling_group_name"),
  link("autoscaling_attachment", "the load balancer detached", "elb", "autoscaling_group_name"),
  link("autoscaling_lifecycle_hook", "the hook deleted", "name", "autoscaling_group_name"),
  link("autoscaling_policy", "the policy deleted", "name", "autoscaling_group_name"),
  link("volume_attachment", "the volume detached", "volume_id", "instance_id"),
  link("lb_listener_certificate", "the certificate removed", "certificate_arn", "listener_arn"),
  link("iam_role_policy_attachment", "the policy detached", "policy_arn", "role"),
  link("iam_user_policy_attachment", "the policy detached", "policy_arn", "user"),
  link("iam_group_policy_attachment", "the policy detached", "policy_arn", "group"),
  link("iam_role_policy", "the policy deleted", "name", "role"),
  link("iam_user_policy", "the policy deleted", "name", "user"),
  link("iam_group_policy", "the policy deleted", "name", "group"),
  link("cloudwatch_event_target", "the target removed", "target_id", "rule", "event_bus_name"),
  link("cloudwatch_log_subscription_filter", "the filter deleted", "name", "log_group_name"),
  link("cloudwatch_metric_alarm", "the alarm deleted", "alarm_name"),
  link("ec2_tag", "the tag deleted", "key", "resource_id", "value"),
  link("s3_bucket_policy", "the policy deleted", "bucket"),
  link("s3_bucket_public_access_block", "the bucket without the block", "bucket"),
  link("s3_bucket_versioning", "versioning suspended", "bucket"),
  ...["cors", "lifecycle", "replication", "server_side_encryption", "website"].map((kind) =>
    link(`s3_bucket_${kind}_configuration`, "the configuration deleted", "bucket"),
  ),
  link("s3_bucket_notification", "the notifications deleted", "bucket"),
  link("sns_topic_subscription", "the subscription deleted", "endpoint", "topic_arn", "protocol"),
  link("sns_topic_policy", "the policy deleted", "arn"),
  link("sqs_queue_policy", "the policy deleted", "queue_url"),
  link("sns_topic", "the topic deleted", "name"),
  link("sqs_queue", "the queue deleted", "name"),
  link("s3_object", "the object deleted", "key", "bucket"),
];

export const replacementUndoesItself: Rule = {
  id: "replacement-undoes-itself",
  severity: "error",
  summary: "The old object's destroy removes what the new one has just set up",
  *check(plan) {
    for (const link of LINKS) {
      for (const conflict of conflictsOver(plan, [link])) {
        const { holder, release } = conflict;
        if (release !== "never" && holder.destroys && holder.was("skip_destroy") !== "true")
          yield describe(plan, conflict);
      }
    }
  },
};

function describe(plan: Plan, { slot: link, claimant, holder, value, release, hidden }: Conflict<Link>): RuleFinding {
  const same = `the same ${link.paths[0]} (${plan.show(value)})`;
  const { preface, severity } = doubtOf(hidden);
  const common = { resource: claimant, severity };
  if (holder.address !== claimant.address) {
    const order =
      release === "later" ? "is destroyed afterwards. Then" : "is destroyed at the same time. If that finishes last,";
    const again = "Apply a second time, which puts it back.";
    return {
      ...common,
      related: [holder, hidden?.source],
      message: `${preface}${holder} has ${same} and ${order} the apply succeeds and leaves ${link.result}.`,
      fix: canMove(holder, claimant)
        ? `${again} To avoid the gap, add this moved block to the root module:${movedBlock(holder, claimant)}`
        : `${again} To avoid the gap, leave each entry of the list where it was, and add new ones at the end.`,
    };
  }
  const cause = causeOfCreateFirst(plan, claimant);
  return {
    ...common,
    related: [...cause.related, hidden?.source],
    message:
      `${preface}The new object is created first with ${same}, which changes nothing. Then the old one is destroyed. ` +
      `AWS reports no error: the apply succeeds and leaves ${link.result}. ${cause.explanation}`,
    fix: cause.remedy,
  };
}
