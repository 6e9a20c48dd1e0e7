import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { throughInputs } from "../advice";
import { templateOf } from "../analysis/servers";
import { outlookOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";

export const launchTemplateRejected: Rule = {
  id: "launch-template-rejected",
  severity: "error",
  summary: "A launch template's network interface does not go with the way that it is launched",
  *check(plan) {
    for (const launcher of plan.ofType("aws_autoscaling_group", "aws_instance")) {
      const template = launcher.isWritten && templateOf(plan, launcher, "after");
      if (!template || !(launcher.creates || (launcher.type === "aws_autoscaling_group" && template.isWritten)))
        continue;
      const fault = faultOf(plan, launcher, template);
      if (fault) yield { ...fault, resource: launcher, related: [template] };
    }
  },
};

function faultOf(plan: Plan, launcher: Resource, template: Resource): Pick<RuleFinding, "message" | "fix"> | undefined {
  // None of these three is computed by the provider, so an unknown value is one that was set.
  const sets = (path: string): boolean => template.after(path).length > 0 || template.isUnknown(path);
  if (sets("network_interfaces") && sets("vpc_security_group_ids")) {
    return {
      message:
        `${template} has both vpc_security_group_ids and a network_interfaces block. AWS stores such a template but ` +
        "refuses to launch from it, with InvalidParameterCombination or InvalidQueryParameter.",
      fix: throughInputs(
        plan,
        template,
        ["vpc_security_group_ids"],
        "Move the groups to network_interfaces.security_groups, or onto the interface if it already exists.",
      ),
    };
  }
  if (!sets("network_interfaces.network_interface_id") || launcher.type !== "aws_autoscaling_group") return undefined;

  if (listsSubnets(plan, launcher)) {
    return {
      message:
        `${template} names an existing network interface, and the group lists subnets in vpc_zone_identifier. ` +
        "AWS refuses the two together with ValidationError.",
      fix: throughInputs(
        plan,
        launcher,
        ["vpc_zone_identifier", "availability_zones"],
        "Replace vpc_zone_identifier with availability_zones, holding the zone of the interface.",
      ),
    };
  }
  if (Number(launcher.willBe("desired_capacity") ?? launcher.willBe("min_size")) > 1) {
    return {
      message:
        `${template} names an existing network interface, and the group wants several instances. ` +
        "Every launch after the first fails because the interface is in use.",
      fix: "Use one group of one instance for each interface.",
    };
  }
  return undefined;
}

// The provider reads back both zones and subnets, whichever of them was given.
function listsSubnets(plan: Plan, group: Resource): boolean {
  const path = "vpc_zone_identifier";
  if (!plan.configuration.isSet(group.block, path)) return false;
  return (
    group.willBe(path) !== undefined ||
    (outlookOf(plan, group, path).kind === "new" && group.willBe("availability_zones") === undefined)
  );
}
