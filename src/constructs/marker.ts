import { VpcSecurityGroupIngressRule } from "@cdktf/provider-aws/lib/vpc-security-group-ingress-rule";
import { hcl, type Value } from "../hcl";
import { MARKER, type MarkerInput } from "../protocol";
import { labelOf } from "../spec";
import type { Context } from "./core/context";
import { TerraformData } from "./core/helper-resources";
import type { Ref } from "./core/ref";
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
    launch_timeout: spec.rollout.launchTimeoutSeconds,
    protect: spec.protect,
    servers: Object.fromEntries(running.map(({ name }) => [name, labelOf(name)])),
    resources: { shared: shared.filter((address) => !isIngress(address)), servers },
  };
  const comment = "Describes the group to berth roll, which reads from the plan which resources are which server's.";
  const keepsName = markerKeepsName(context);
  return context.main.in("rollout.tf").add(
    TerraformData,
    MARKER.label,
    { input: hcl`${input}` },
    {
      comment,
      // The deployment's checks come first, so that a plan gives each refusal once.
      dependsOn: [context.deployment],
      lifecycle: { ignoreChanges: keepsName.length > 0 ? ["input.group"] : [], postcondition: keepsName },
    },
  );
}
