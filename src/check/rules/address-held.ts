import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { conflictsOver } from "../analysis/claims";
import type { Slot } from "../analysis/slot";
import { describeConflicts } from "../analysis/conflicts";
import type { Rule } from "../finding";

const scope = ["subnet_id"];
const IN_INSTANCE = ["private_ip", "secondary_private_ips", "ipv6_addresses"];
const IN_TEMPLATE = ["private_ip_address", "ipv4_addresses", "ipv6_addresses"].map((it) => `network_interfaces.${it}`);

const PRIVATE_SLOTS: readonly Slot[] = [
  { type: "aws_instance", paths: IN_INSTANCE, templatePaths: IN_TEMPLATE, scope, skips: onlyMirrors },
  { type: "aws_spot_instance_request", paths: IN_INSTANCE, scope },
  { type: "aws_autoscaling_group", paths: [], templatePaths: IN_TEMPLATE, scope: ["vpc_zone_identifier"] },
  {
    type: "aws_network_interface",
    paths: ["private_ip", "private_ips", "private_ip_list", "ipv6_addresses", "ipv6_address_list"],
    scope,
  },
  { type: "aws_nat_gateway", paths: ["private_ip", "secondary_private_ip_addresses"], scope },
  { type: "aws_efs_mount_target", paths: ["ip_address"], scope },
  { type: "aws_lb", paths: ["subnet_mapping.private_ipv4_address"], scope: ["subnet_mapping.subnet_id"], pool: "lb" },
];

// An association takes an Elastic IP from whoever has it. These two cannot.
const ELASTIC_SLOTS: readonly Slot[] = [
  { type: "aws_nat_gateway", paths: ["allocation_id", "secondary_allocation_ids"] },
  { type: "aws_lb", paths: ["subnet_mapping.allocation_id"] },
];

/** A pinned instance reads its addresses back from the interface, which is judged itself. */
function onlyMirrors(plan: Plan, instance: Resource): boolean {
  return (
    !instance.creates &&
    plan.withId("aws_network_interface", instance.was("primary_network_interface_id")) !== undefined
  );
}

export const addressHeld: Rule = {
  id: "address-held",
  severity: "error",
  summary: "A new object asks for an IP address that is still assigned",
  *check(plan) {
    yield* describeConflicts(plan, conflictsOver(plan, PRIVATE_SLOTS), () => ({
      thing: "the address",
      outcome: "AWS refuses with InvalidIPAddress.InUse.",
    }));
    yield* describeConflicts(plan, conflictsOver(plan, ELASTIC_SLOTS), () => ({
      thing: "the Elastic IP",
      outcome: "AWS refuses with Resource.AlreadyAssociated.",
    }));
  },
};
