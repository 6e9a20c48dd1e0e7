import { isProtectedByBerth } from "../analysis/groups";
import { fateOf, howToKeep, lossOf } from "../analysis/losses";
import { renamesIn } from "../analysis/renames";
import type { Rule } from "../finding";
import { sideEffectOn } from "./data-volume-lost";

export const identityDestroyed: Rule = {
  id: "identity-destroyed",
  severity: "warning",
  summary: "An Elastic IP, a network interface or a volume is destroyed",
  *check(plan) {
    for (const resource of plan.ofType("aws_eip", "aws_network_interface", "aws_ebs_volume")) {
      if (!resource.destroys || resource.isTainted || isProtectedByBerth(plan, resource)) continue;
      // Other rules have more to say about these.
      if (renamesIn(plan).has(resource) || (resource.type === "aws_ebs_volume" && sideEffectOn(plan, resource)))
        continue;
      const message = `It is ${fateOf(plan, resource)}. ${lossOf(plan, resource)}`;
      yield { resource, message, fix: howToKeep(plan, resource) };
    }
  },
};
