import { hcl, type Value } from "../../hcl";
import type { Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { addStamp, isFresh } from "../core/stamps";

const CAUSE = "depends_on on the module call puts off the lookup of";
const WAY_ON = "Apply what the module depends on first, with -target, or remove depends_on.";

/**
 * Terraform replaces what is made from a lookup that it has put off, even if the answer turns out the same. No
 * expression can fall back on the old answer, so the plan is refused.
 */
export function putOffConditions(context: Context, server: Server): Condition[] {
  const { amiSsmParameter, network } = context.group.spec;
  const conditions: Condition[] = [];
  if (amiSsmParameter) {
    const hasOwn = hcl`contains(keys(${context.input("server_ami_ids")}), ${server.name})`;
    conditions.push({
      condition: hcl`!${isPutOff(context)} || ${context.input("ami_id")} != null || ${hasOwn}`,
      errorMessage: `${CAUSE} amiSsmParameter, which would replace server ${server.name} whatever the parameter holds. ${WAY_ON} Or pass ami_id.`,
    });
  }
  if (Object.values(network?.subnets ?? {}).some(({ zone }) => zone.length === 1)) {
    conditions.push({
      condition: hcl`!${isPutOff(context)}`,
      errorMessage: `${CAUSE} the region, which would replace each subnet whose zone is a letter. ${WAY_ON} Or name the zones in full.`,
    });
  }
  return conditions;
}

export function isPutOff(context: Context): Value {
  return context.once("put off", () => {
    const build = context.main.in("preflight.tf");
    const first = addStamp(build, "first_plan", "The time of the first plan, when there was nothing to replace.");
    const comment = "The partition never changes, so this is replaced only when Terraform puts off its lookups.";
    const last = addStamp(build, "put_off", comment, context.partition);
    return build.local(
      "lookups_put_off",
      hcl`(
  ${isFresh(last)} &&
  !${isFresh(first)} &&
  !${context.input("allow_all_at_once")}
)`,
    );
  });
}
