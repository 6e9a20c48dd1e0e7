import type { Rule } from "../finding";

export const deposedStillServing: Rule = {
  id: "deposed-still-serving",
  severity: "error",
  summary: "A deposed object is deleted while its replacement is still tainted",
  *check(plan) {
    // Where the plan replaces the tainted object, Terraform keeps the deposed one until that has succeeded.
    const leftTainted = plan.resources.filter((it) => it.isTainted && !it.isDeposed && !it.creates && !it.destroys);
    const addresses = new Set(leftTainted.map(({ address }) => address));
    for (const deposed of plan.resources.filter((it) => it.isDeposed && it.destroys && addresses.has(it.address))) {
      const isIdle = deposed.was("desired_capacity") === "0" || deposed.was("instance_state") === "stopped";
      if (isIdle) continue;

      yield {
        resource: deposed,
        message:
          "An earlier create-first replacement failed, so the deposed object is the one that still serves. This plan " +
          "deletes it and leaves its tainted replacement as it is. The apply succeeds, and nothing that works is left.",
        fix:
          "Plan without -target or -exclude, or target this resource too: Terraform then keeps the deposed object " +
          "until a new one has been created. If the tainted object is in fact sound, run `terraform untaint` on it.",
      };
    }
  },
};
