import type { Resource } from "../../terraform/plan/resource";
import { movedBlock } from "../advice";
import { isProtectedByBerth } from "../analysis/groups";
import { fateOf, lossOf } from "../analysis/losses";
import { renamesIn } from "../analysis/renames";
import type { Rule } from "../finding";

export const protectedDestroyed: Rule = {
  id: "protected-destroyed",
  severity: "error",
  summary: "A protected volume or Elastic IP of a Berth group is destroyed",
  *check(plan) {
    for (const resource of plan.ofType("aws_eip", "aws_ebs_volume").filter((it) => isProtectedByBerth(plan, it))) {
      const renamed = renamesIn(plan).get(resource);
      yield {
        resource,
        related: [renamed],
        message: `Its group has protect: true, and it is ${fateOf(plan, resource)}. ${lossOf(plan, resource)}`,
        fix: `To let it go, apply the group with protect: false first. ${howToKeep(resource, renamed)}`,
      };
    }
  },
};

/** One that has a new address has to move with the rest of its group. */
function howToKeep(from: Resource, to: Resource | undefined): string {
  if (!to) return "If that is not meant, undo that change.";
  if (!from.module || !to.module || from.module === to.module) {
    return "If only the id of its ServerGroup has changed, give that the prop movedFrom.";
  }
  const callOf = ({ module }: Resource): { address: string } => ({ address: module.slice(0, -1) });
  return `If only the module call was renamed, add this to the root module:${movedBlock(callOf(from), callOf(to))}`;
}
