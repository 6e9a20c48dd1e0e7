import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { throughInputs } from "../advice";
import { type Conflict, conflictsOver } from "../analysis/claims";
import type { Slot } from "../analysis/slot";
import { describeConflicts, type Wording } from "../analysis/conflicts";
import { destroy, type ApplyStep } from "../analysis/order";
import { launchesFirst, startsRefresh, templateOf } from "../analysis/servers";
import type { RuleFinding, Rule } from "../finding";

const IN_INSTANCE = ["primary_network_interface.network_interface_id", "network_interface.network_interface_id"];
const IN_TEMPLATE = ["network_interfaces.network_interface_id"] as const;

const DEVICE: Slot = {
  type: "aws_network_interface_attachment",
  paths: ["device_index"],
  scope: ["instance_id", "network_card_index"],
  pool: "device",
};

const SLOTS: readonly Slot[] = [
  { type: "aws_instance", paths: IN_INSTANCE, templatePaths: IN_TEMPLATE },
  { type: "aws_spot_instance_request", paths: IN_INSTANCE },
  { type: "aws_autoscaling_group", paths: [], templatePaths: IN_TEMPLATE },
  { type: "aws_network_interface_attachment", paths: ["network_interface_id"] },
  DEVICE,
];

export const interfaceHeld: Rule = {
  id: "interface-held",
  severity: "error",
  summary: "A new object asks for a network interface that is still attached",
  *check(plan) {
    const conflicts = conflictsOver(plan, SLOTS, (holder) => detachments(plan, holder));
    yield* describeConflicts(plan, conflicts, wordsFor);
    yield* refreshesThatLaunchFirst(plan);
  },
};

// An attachment also ends with its instance.
function detachments(plan: Plan, holder: Resource): ApplyStep[] {
  const instance = plan.withId("aws_instance", holder.was("instance_id"));
  return [holder, instance].flatMap((it) => (it?.destroys ? [destroy(it)] : []));
}

function wordsFor({ slot, claimant }: Conflict): Wording {
  if (slot === DEVICE) return { thing: "the device index", outcome: "AWS refuses with InvalidParameterValue." };
  const outcome =
    claimant.type === "aws_autoscaling_group"
      ? "The launch fails because the interface is in use (InvalidNetworkInterface.InUse), and the apply with it."
      : "AWS refuses with InvalidNetworkInterface.InUse, and the provider does not retry.";
  return { thing: "the network interface", outcome };
}

function* refreshesThatLaunchFirst(plan: Plan): Generator<RuleFinding> {
  for (const group of plan.ofType("aws_autoscaling_group")) {
    if (!startsRefresh(group) || !launchesFirst(group)) continue;
    const template = templateOf(plan, group, "after");
    const held = templateOf(plan, group, "before")?.was(IN_TEMPLATE[0]);
    if (held === undefined || held !== template?.willBe(IN_TEMPLATE[0])) continue;
    yield {
      resource: group,
      related: [template],
      message:
        `Its instance refresh launches before it terminates, and ${template} names the network interface ` +
        `${plan.show(held)}, which the old instance holds. Every launch fails with InvalidNetworkInterface.InUse. ` +
        "The apply does not wait for the refresh, so it succeeds and leaves the old server running.",
      fix: throughInputs(
        plan,
        group,
        ["instance_refresh"],
        "Have the refresh terminate first: min_healthy_percentage = 0 and max_healthy_percentage = 100.",
      ),
    };
  }
}
