import { align } from "../status";
import { describeHealth } from "../takedown/budget";
import { describeChange, type GroupPlan, inPlaceChangesOf, isGate } from "../terraform";
import { describeLoss, isBookkeeping } from "./deletions";
import { mendingsOf } from "./mend";
import { stepsInOrder } from "./order";
import type { Proposal } from "./proposal";
import { foreignWork } from "./refusals";

export function preview(group: GroupPlan, region: string, proposal: Proposal): string {
  const rows = stepsInOrder(proposal.order).map((step) => {
    if (!proposal.steps.includes(step)) return [step.server, step.action, "once more, by Terraform"];
    const note = proposal.order.relaunched.includes(step) ? " (relaunched: down while its successor boots)" : "";
    const isCurable = step.onlyIfDown && mendingsOf(group, step.server).length > 0;
    return [
      step.server,
      step.action,
      step.reason + (isCurable ? " (it keeps its instance if putting its parts back is enough)" : note),
    ];
  });
  const section = (heading: string, lines: readonly string[]): string =>
    lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)].join("\n") : "";
  const mode = group.lifecycle === "instance" ? "instance" : "autoscaling";
  return [
    `${group.name} in ${region}: ${mode} mode, at most ${group.maxUnavailable} of ${group.servers.length} down`,
    section("Servers:", rows.length > 0 ? align(rows).split("\n") : []),
    section(
      proposal.others.length > 0
        ? "In place, on each server in turn:"
        : "For new instances only, until a roll without --server:",
      inPlaceChangesOf(group),
    ),
    section(
      "Instances to terminate:",
      proposal.terminated.map(({ server, instance }) =>
        [server, instance.id, instance.autoScalingGroup ?? []].flat().join("  "),
      ),
    ),
    section("Deleted for good:", proposal.losses.map(describeLoss)),
    section("Also deleted:", proposal.removals.map(String)),
    section(
      "Changes that take no server down:",
      proposal.others
        .filter((it) => !isBookkeeping(it) && !isGate(it) && !proposal.losses.includes(it))
        .map(describeChange),
    ),
    section(
      "Auto Scaling groups to delete, which an interrupted apply did not record:",
      proposal.leftovers.map(({ name }) => name),
    ),
    section(
      "Not replaced:",
      proposal.spared.map((server) => `${server.name} is ${describeHealth(server)}`),
    ),
    section("Launches that fail:", proposal.launchFailures),
    section("Last failures:", proposal.lastFailures),
    section("Outside the group, and not applied:", foreignWork(group).map(describeChange)),
    section(
      "Outside the group, and given the new default_tags if the group depends on them:",
      group.foreignChanges.filter((it) => it.takesOnlyDefaultTags).map(({ address }) => address),
    ),
    section("Note: the roll will stop, unless this changes first:", proposal.refusal?.split("\n") ?? []),
  ]
    .filter(Boolean)
    .join("\n\n");
}
