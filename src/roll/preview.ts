import { align } from "../status";
import { describeChange, type GroupPlan } from "../terraform";
import type { Agenda } from "./agenda";
import { describeHealth } from "./budget";
import { describeLoss, isBookkeeping } from "./deletions";
import { foreignWork } from "./inspect";
import { orderOf } from "./itinerary";

export function preview(group: GroupPlan, region: string, agenda: Agenda): string {
  const rows = orderOf(agenda.itinerary).map((step) => {
    if (!agenda.steps.includes(step)) return [step.server, step.action, "once more, by Terraform"];
    const note = agenda.itinerary.relaunched.includes(step) ? " (relaunched: down while its successor boots)" : "";
    return [step.server, step.action, step.reason + note];
  });
  const section = (heading: string, lines: readonly string[]): string =>
    lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)].join("\n") : "";
  const mode = group.lifecycle === "instance" ? "instance" : "autoscaling";
  return [
    `${group.name} in ${region}: ${mode} mode, at most ${group.maxUnavailable} of ${group.servers.length} down`,
    section("Servers:", rows.length > 0 ? align(rows).split("\n") : []),
    section(
      "Instances to terminate:",
      agenda.terminated.map(({ server, instance }) =>
        [server, instance.id, instance.autoScalingGroup ?? []].flat().join("  "),
      ),
    ),
    section("Deleted for good:", agenda.losses.map(describeLoss)),
    section("Also deleted:", agenda.removals.map(String)),
    section(
      "Changes that take no server down:",
      agenda.others.filter((it) => !isBookkeeping(it) && !agenda.losses.includes(it)).map(describeChange),
    ),
    section(
      "Auto Scaling groups to delete, which an interrupted apply did not record:",
      agenda.leftovers.map(({ name }) => name),
    ),
    section(
      "Not replaced:",
      agenda.spared.map((server) => `${server.name} is ${describeHealth(server)}`),
    ),
    section("Launches that fail:", agenda.launchFailures),
    section("Last failures:", agenda.lastFailures),
    section("Outside the group, and not applied:", foreignWork(group).map(describeChange)),
    section(
      "Outside the group, and given the new default_tags if the group depends on them:",
      group.foreignChanges.filter((it) => it.takesOnlyDefaultTags).map(({ address }) => address),
    ),
    section("Note: the roll will stop, unless this changes first:", agenda.refusal?.split("\n") ?? []),
  ]
    .filter(Boolean)
    .join("\n\n");
}
