import { capacityOf, startsRefresh, templateOf, templateVersionOf } from "../analysis/servers";
import type { Rule } from "../finding";

export const templateNotRolledOut: Rule = {
  id: "template-not-rolled-out",
  severity: "warning",
  summary: "A launch template changes, but the instance refresh that should follow never starts",
  *check(plan) {
    for (const group of plan.ofType("aws_autoscaling_group")) {
      if (group.creates || group.destroys || group.after("instance_refresh").length === 0) continue;
      const template = templateOf(plan, group, "after");
      if (!template?.updates || !template.changes("latest_version") || capacityOf(group, "before") === 0) continue;

      // A version number that is written out holds the group back on purpose.
      const version = templateVersionOf(group) ?? "$Default";
      const followsDefault = plan.configuration.trace(group.block, "launch_template.version")?.sources.length;
      if (startsRefresh(group) || !(version.startsWith("$") || followsDefault)) continue;
      yield {
        resource: group,
        related: [template],
        message:
          `${template} gets a new version, but the group's version stays ${plan.show(version)}, so the provider sees ` +
          "no change and starts no instance refresh. The apply succeeds, and the running servers keep the old settings.",
        fix: `Set version = ${template.label}.latest_version in the group's launch_template block.`,
      };
    }
  },
};
