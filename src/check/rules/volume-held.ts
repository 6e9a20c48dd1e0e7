import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { throughInputs } from "../advice";
import { type Conflict, conflictsOver } from "../analysis/claims";
import type { Slot } from "../analysis/slot";
import { describeConflicts } from "../analysis/conflicts";
import { causeOfCreateFirst } from "../analysis/create-first";
import { destroy, type ApplyStep } from "../analysis/order";
import type { RuleFinding, Rule } from "../finding";

const VOLUME: Slot = { type: "aws_volume_attachment", paths: ["volume_id"], skips: isMultiAttach };
const DEVICE: Slot = { type: "aws_volume_attachment", paths: ["device_name"], scope: ["instance_id"], pool: "device" };
const outcome = "AWS refuses with VolumeInUse, and the provider does not retry.";

export const volumeHeld: Rule = {
  id: "volume-held",
  severity: "error",
  summary: "A new attachment asks for a volume that another instance still has",
  *check(plan) {
    const conflicts = conflictsOver(plan, [VOLUME, DEVICE], (holder) => detachments(plan, holder)).filter(
      // The provider adopts an attachment that is the same. What follows is for replacement-undoes-itself.
      ({ claimant, holder }) => ["instance_id", "volume_id"].some((path) => claimant.willBe(path) !== holder.was(path)),
    );
    const isSkipped = ({ slot, holder, hidden }: Conflict): boolean =>
      slot === VOLUME && holder.destroys && skipsDetach(holder) && !hidden;
    for (const conflict of conflicts.filter(isSkipped)) yield describeSkippedDetach(plan, conflict);
    yield* describeConflicts(
      plan,
      conflicts.filter((it) => !isSkipped(it)),
      ({ slot }) =>
        slot === DEVICE
          ? { thing: "the device", outcome: "AWS refuses with InvalidDevice.InUse." }
          : { thing: "the volume", outcome },
    );
  },
};

function isMultiAttach(plan: Plan, attachment: Resource): boolean {
  const id = attachment.willBe("volume_id") ?? attachment.was("volume_id");
  const volume = plan.withId("aws_ebs_volume", id) ?? plan.withId("data.aws_ebs_volume", id);
  return volume?.was("multi_attach_enabled") === "true";
}

const skipsDetach = (attachment: Resource): boolean => attachment.was("skip_destroy") === "true";

function detachments(plan: Plan, attachment: Resource): ApplyStep[] {
  const instance = plan.withId("aws_instance", attachment.was("instance_id"));
  const enders = skipsDetach(attachment) ? [instance] : [attachment, instance];
  return enders.flatMap((it) => (it?.destroys ? [destroy(it)] : []));
}

function describeSkippedDetach(plan: Plan, { claimant, holder, value }: Conflict): RuleFinding {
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
      throughInputs(
        plan,
        holder,
        ["skip_destroy", "stop_instance_before_detaching"],
        "Replace skip_destroy with stop_instance_before_detaching, and apply that before you move the volume.",
      ),
  };
}
