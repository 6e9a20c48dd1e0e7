import { type Conflict, conflictsOver, describeConflict } from "../analysis/claims";
import { causeOfCreateFirst } from "../analysis/create-first";
import { destroy, type Step } from "../analysis/order";
import type { Problem, Rule } from "../finding";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";

const SLOTS = [{ type: "aws_volume_attachment", paths: ["volume_id"] }];
const outcome = "AWS refuses with VolumeInUse, and the provider does not retry.";

export const volumeHeld: Rule = {
  id: "volume-held",
  severity: "error",
  summary: "A new attachment asks for a volume that another instance still has",
  *check(plan) {
    for (const conflict of conflictsOver(plan, SLOTS, (holder) => detachments(plan, holder))) {
      const { claimant, holder, value } = conflict;
      const volume = plan.withId("aws_ebs_volume", value) ?? plan.withId("data.aws_ebs_volume", value);
      if (volume?.was("multi_attach_enabled") === "true") continue;
      // On the same instance the provider adopts the attachment. What follows is for replacement-undoes-itself.
      const instanceId = claimant.willBe("instance_id");
      if (instanceId !== undefined && instanceId === holder.was("instance_id")) continue;

      yield holder.destroys && skipsDetach(holder) && !conflict.hiddenBy
        ? describeSkippedDetach(plan, conflict)
        : describeConflict(plan, conflict, { thing: "the volume", outcome });
    }
  },
};

const skipsDetach = (attachment: Resource): boolean => attachment.was("skip_destroy") === "true";

function detachments(plan: Plan, attachment: Resource): Step[] {
  const instance = plan.withId("aws_instance", attachment.was("instance_id"));
  const enders = skipsDetach(attachment) ? [instance] : [attachment, instance];
  return enders.flatMap((it) => (it?.destroys ? [destroy(it)] : []));
}

function describeSkippedDetach(plan: Plan, { claimant, holder, value }: Conflict): Problem {
  const instance = plan.withId("aws_instance", holder.was("instance_id"));
  const cause = instance?.isReplacedCreateFirst ? causeOfCreateFirst(plan, instance) : undefined;
  const why = cause ? `${instance} is replaced create-first. ${cause.explanation}` : "";
  return {
    resource: claimant,
    related: [holder, instance, ...(cause?.related ?? [])],
    // An instance that this plan does not manage may be gone by then.
    severity: instance ? "error" : "note",
    message:
      `It asks for the volume ${plan.show(value)}. The old attachment has skip_destroy, so only the end of its ` +
      `instance frees the volume, and that does not come first. ${outcome} ${why}`,
    fix:
      cause?.remedy ??
      "Replace skip_destroy with stop_instance_before_detaching, and apply that before you move the volume.",
  };
}
