import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { command, forOwnerOf, preventDestroy, throughInputs } from "../advice";
import { outlookOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

export const dataVolumeLost: Rule = {
  id: "data-volume-lost",
  severity: "error",
  summary: "A data volume is destroyed as a side effect of another change",
  *check(plan) {
    for (const resource of plan.ofType("aws_ebs_volume")) {
      const effect = sideEffectOn(plan, resource);
      if (effect) yield { ...effect, resource, message: `${effect.message} ${LOSS}` };
    }
    for (const instance of plan.ofType("aws_instance")) {
      if (instance.isReplaced && instance.reason !== "replace_because_tainted") yield* deletedWith(plan, instance);
    }
  },
};

const LOSS = "AWS reports no error: the volume and its data are deleted, and a new one takes its place.";

/** Undefined unless the volume is replaced for a reason that lies outside its own block. */
export function sideEffectOn(plan: Plan, volume: Resource): Omit<RuleFinding, "resource"> | undefined {
  if (!volume.isReplaced) return undefined;
  if (volume.reason === "replace_by_triggers") {
    return {
      message: "Its replace_triggered_by fires because another resource changes.",
      fix: forOwnerOf(
        plan,
        volume,
        "Take replace_triggered_by off the volume. It belongs on the attachment, if anywhere.",
        (call) => `${call} sets that, and a caller cannot change it. Undo the other change, or take a snapshot first.`,
      ),
    };
  }

  const paths = volume.replacedBy;
  const path = paths.find((it) => volume.isUnknown(it) && outlookOf(plan, volume, it).kind !== "unset");
  const unknown = path ?? (paths.every((it) => volume.isUnknown(it)) ? paths[0] : undefined);
  if (unknown !== undefined) {
    const outlook = outlookOf(plan, volume, unknown);
    const source = "source" in outlook ? outlook.source : undefined;
    const until = source ? `until ${source} is ${source.isDeferred ? "read" : "applied"}` : "until the apply";
    const known =
      unknown === "availability_zone"
        ? "Take availability_zone from a variable or from the subnet resource, never from the instance or from a " +
          "data source that waits for the apply."
        : `Give ${unknown} a value that is known at plan time.`;
    return {
      related: [source],
      message: `Its ${unknown} is unknown ${until}, and Terraform replaces a volume for that even if the value stays the same.`,
      fix: throughInputs(plan, volume, [unknown], known + preventDestroy(plan, volume)),
    };
  }

  for (const followed of paths) {
    const sources = plan.configuration.trace(volume.block, followed)?.sources ?? [];
    const source = sources.map(({ block }) => plan.counterpart(block, volume)).find((it) => it?.creates || it?.isData);
    if (!source) continue;
    return {
      related: [source],
      message: `Its ${followed} follows ${source}, and cannot change in place.`,
      fix: throughInputs(
        plan,
        volume,
        [followed],
        `To move the data, take a snapshot and set snapshot_id on a new volume. Otherwise fix ${followed} to its present value.`,
      ),
    };
  }
  return undefined;
}

function* deletedWith(plan: Plan, instance: Resource): Generator<RuleFinding> {
  const disks = instance.blocksBefore("ebs_block_device");
  const declared = instance.after("ebs_block_device.device_name");
  const doomed = disks.filter(({ delete_on_termination, device_name, volume_id }) => {
    const attachments = plan.where("aws_volume_attachment", "volume_id", String(volume_id));
    if (delete_on_termination !== true || attachments.some((it) => it.was("skip_destroy") !== "true")) return false;
    // Disks that the image brings are listed here too, but nobody declared them.
    return attachments.length > 0 || declared.includes(String(device_name));
  });
  if (doomed.length === 0) return;

  yield {
    resource: instance,
    related: doomed.map(({ volume_id }) => plan.withId("aws_ebs_volume", String(volume_id))),
    message:
      `It is replaced, and delete_on_termination is set on ${list(doomed.map((it) => plan.show(String(it.device_name))))}. ` +
      "AWS reports no error: the data is deleted with the old instance.",
    fix:
      "Keep data in an aws_ebs_volume with an aws_volume_attachment. If the disk is scratch space, ignore this " +
      "finding and say so. Otherwise clear DeleteOnTermination on the running instance first:" +
      keepDisks(plan, instance, doomed),
  };
}

function keepDisks(plan: Plan, instance: Resource, disks: readonly Record<string, unknown>[]): string {
  const mappings = disks.map((it) => `DeviceName=${plan.show(String(it.device_name))},Ebs={DeleteOnTermination=false}`);
  const id = plan.show(instance.was("id") ?? "ID");
  return command(
    "aws",
    "ec2",
    "modify-instance-attribute",
    "--instance-id",
    id,
    "--block-device-mappings",
    ...mappings,
  );
}
