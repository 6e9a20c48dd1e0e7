import { isRunning, restartsFor } from "../analysis/servers";
import type { Rule } from "../finding";

export const serverLeftStopped: Rule = {
  id: "server-left-stopped",
  severity: "warning",
  summary: "An instance is stopped for a detach and never started again",
  *check(plan) {
    for (const attachment of plan.ofType("aws_volume_attachment").filter((it) => it.destroys)) {
      const stops =
        attachment.was("stop_instance_before_detaching") === "true" && attachment.was("skip_destroy") !== "true";
      const id = attachment.was("instance_id");
      const instance = plan.withId("aws_instance", id);
      if (!stops || !instance || instance.destroys || !isRunning(instance)) continue;

      const isStarted = plan.where("aws_ec2_instance_state", "instance_id", id).some((it) => it.isWritten);
      if (isStarted || restartsFor(instance).length > 0) continue;
      // A server whose volume goes to another is often meant to stay down.
      const isHandedOver = plan
        .where("aws_volume_attachment", "volume_id", attachment.was("volume_id"))
        .some(
          (it) =>
            it.creates && it.willBe("instance_id") !== id && it.willBe("volume_id") === attachment.was("volume_id"),
        );
      yield {
        resource: attachment,
        severity: isHandedOver ? "note" : "warning",
        related: [instance],
        message:
          `stop_instance_before_detaching stops ${instance}, which this plan otherwise keeps. ` +
          "The provider does not start it again, so the apply succeeds and leaves the server down.",
        fix: "Start the instance after the apply. Or unmount the volume, and apply the flag as false first.",
      };
    }
  },
};
