import { VpcSecurityGroupIngressRule } from "@cdktf/provider-aws/lib/vpc-security-group-ingress-rule";
import { hcl, text, type Value } from "../hcl";
import { launchSecondsOf, MARKER, type MarkerInput, UPGRADE_STEP } from "../protocol";
import { labelOf } from "../spec";
import type { Condition } from "./core/builder";
import type { Context } from "./core/context";
import { TerraformData } from "./core/helper-resources";
import type { Ref } from "./core/ref";
import { isFresh } from "./core/stamps";
import { markerKeepsName } from "./kept-name";
import { budgetOf } from "./rollout";

/** How the commands find the group in a plan or a state. It lists the resources, so it is added after them all. */
export function addMarker(context: Context): Ref {
  const { spec, running, lifecycle } = context.group;
  const { shared, servers } = context.declared;
  // A stack and a module label a rule with a token differently, and a move between them must not change the marker.
  const isIngress = (address: string): boolean => address.startsWith(`${VpcSecurityGroupIngressRule.tfResourceType}.`);
  const input: MarkerInput<Value> = {
    group: context.name,
    mode: spec.mode,
    strategy: lifecycle === "handover" ? "create_first" : "destroy_first",
    max_unavailable: budgetOf(context),
    launch_timeout: launchSecondsOf(spec.rollout),
    protect: spec.protect,
    ready_check: !!spec.readyCheck,
    servers: Object.fromEntries(running.map(({ name }) => [name, labelOf(name)])),
    resources: { shared: shared.filter((address) => !isIngress(address)), servers },
  };
  const comment = "Describes the group to berth roll, which reads from the plan which resources are which server's.";
  const keepsName = markerKeepsName(context);
  const needsId = lifecycle === "handover";
  return context.main.in("rollout.tf").add(
    TerraformData,
    MARKER.label,
    { input: hcl`${input}`, triggersReplace: needsId ? "with id" : undefined },
    {
      comment,
      notes: { ignore_changes: "These keep what the state has, for the conditions below." },
      // The deployment's checks come first, so that a plan gives each refusal once.
      dependsOn: [context.deployment],
      lifecycle: {
        ignoreChanges: [...(keepsName.length > 0 ? ["input.group"] : []), ...(needsId ? ["triggers_replace"] : [])],
        postcondition: [...keepsName, ...(needsId ? [hasId(context)] : [])],
      },
    },
  );
}

/**
 * A successor would take a predecessor without the deployment's id for a stranger, and the role would shut it out.
 * Only a marker that an earlier release made lacks its trigger, so a first plan passes.
 */
function hasId(context: Context): Condition {
  return {
    condition: hcl`self.triggers_replace != null || !${isFresh(context.deployment)}`,
    errorMessage: text`Group ${context.name} has no deployment id in its state, so its servers could not hand over. ${UPGRADE_STEP}`,
  };
}
