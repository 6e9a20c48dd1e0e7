import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { renamesIn } from "../analysis/renames";
import type { Rule } from "../finding";
import { list } from "../wording";
import { sideEffectOn } from "./data-volume-lost";

export const identityDestroyed: Rule = {
  id: "identity-destroyed",
  severity: "warning",
  summary: "An Elastic IP, a network interface or a volume is destroyed",
  *check(plan) {
    for (const resource of plan.ofType("aws_eip", "aws_network_interface", "aws_ebs_volume")) {
      if (!resource.destroys || resource.isTainted) continue;
      // Other rules have more to say about these.
      if (renamesIn(plan).has(resource) || (resource.type === "aws_ebs_volume" && sideEffectOn(plan, resource)))
        continue;

      const causes = resource.replacedBy;
      const how = resource.isReplaced ? "replaced" : "destroyed";
      yield {
        resource,
        message: `It is ${how}${causes.length > 0 ? ` for a change of ${list(causes)}` : ""}. ${lossOf(plan, resource)}`,
        fix: resource.isReplaced
          ? "If that is not meant, undo the change and add prevent_destroy."
          : "If that is not meant, restore the block. To keep the object outside Terraform, use a removed block with " +
            "destroy = false.",
      };
    }
  },
};

export function lossOf(plan: Plan, resource: Resource): string {
  const shown = (path: string): string => plan.show(resource.was(path) ?? "?");
  switch (resource.type) {
    case "aws_eip":
      return `The address ${shown("public_ip")} goes back to AWS, and allow-lists and DNS records that hold it break.`;
    case "aws_network_interface":
      return `Its MAC address is lost for good, and ${shown("private_ip")} is released.`;
    case "aws_ebs_volume":
      return `The data on ${shown("id")} is deleted${resource.was("final_snapshot") === "true" ? ", after a final snapshot" : ""}.`;
    default:
      return "The running server is terminated, with all that is on its root disk.";
  }
}
