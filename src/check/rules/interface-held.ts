import { conflictsOver, describeConflict, type Slot } from "../analysis/claims";
import { destroy, type Step } from "../analysis/order";
import type { Rule } from "../finding";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";

const IN_INSTANCE = ["primary_network_interface.network_interface_id", "network_interface.network_interface_id"];
const IN_TEMPLATE = ["network_interfaces.network_interface_id"];

const SLOTS: readonly Slot[] = [
  { type: "aws_instance", paths: IN_INSTANCE, templatePaths: IN_TEMPLATE },
  { type: "aws_spot_instance_request", paths: IN_INSTANCE },
  { type: "aws_autoscaling_group", paths: [], templatePaths: IN_TEMPLATE },
  { type: "aws_network_interface_attachment", paths: ["network_interface_id"] },
];

export const interfaceHeld: Rule = {
  id: "interface-held",
  severity: "error",
  summary: "A new object asks for a network interface that is still attached",
  *check(plan) {
    for (const conflict of conflictsOver(plan, SLOTS, (holder) => detachments(plan, holder))) {
      const outcome =
        conflict.claimant.type === "aws_autoscaling_group"
          ? "The launch fails because the interface is in use (InvalidNetworkInterface.InUse), and the apply with it."
          : "AWS refuses with InvalidNetworkInterface.InUse, and the provider does not retry.";
      yield describeConflict(plan, conflict, { thing: "the network interface", outcome });
    }
  },
};

// An attachment also ends with its instance.
function detachments(plan: Plan, holder: Resource): Step[] {
  const instance = plan.withId("aws_instance", holder.was("instance_id"));
  return [holder, instance].flatMap((it) => (it?.destroys ? [destroy(it)] : []));
}
