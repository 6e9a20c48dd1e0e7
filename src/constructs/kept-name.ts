import { type Expression, hcl, text } from "../hcl";
import type { Condition } from "./core/builder";
import type { Context } from "./core/context";
import type { Ref } from "./core/ref";
import { addRecord, addStamp, isFresh, NOW } from "./core/stamps";

// Servers find each other by their group's name, so a successor with a new name would wait for its identity for ever.
// A group whose servers are all retired has none of these checks, and can be renamed.

/** Refuses a plan that gives the group a new name, or an unknown one, for which Terraform would replace as much. */
export function addKeptName(context: Context): Ref[] {
  if (context.group.running.length === 0) return [];
  const build = context.main.in("name.tf");
  const changed = addStamp(build, "name_changed", "The time of the last plan that had a new name.", context.name);
  const isKept = hcl`self.input.since == ${NOW} || !${isFresh(changed)}`;
  const comment = "The name that the servers have, which a plan may not change.";
  const input = { name: context.name, since: NOW };
  return [addRecord(build, "name_kept", input, comment, undefined, [refusal(isKept, hcl`self.input.name`)])];
}

/** The same for the marker, which alone has the name in the plan that adds the record above. */
export function markerKeepsName(context: Context): Condition[] {
  const deployed = hcl`self.input.group`;
  return context.group.running.length === 0 ? [] : [refusal(hcl`${deployed} == ${context.name}`, deployed)];
}

function refusal(condition: Expression, deployed: Expression): Condition {
  const keep = text`Keep the name ${deployed}, or if a resource computes it, apply that first with -target.`;
  const rename =
    "To rename the group, move every server to retired and apply, change the name and apply, and then bring the " +
    "servers back. They keep their addresses and volumes.";
  return {
    condition,
    errorMessage: text`Group ${deployed} cannot change its name while it has servers. ${keep} ${rename}`,
  };
}
