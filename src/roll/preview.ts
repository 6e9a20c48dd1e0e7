import { align } from "../status";
import { describeChange, type PlannedGroup, type Resource } from "../terraform";
import type { Leftover } from "./leftovers";
import type { Route } from "./route";
import type { Step } from "./steps";

export interface Agenda {
  readonly steps: readonly Step[];
  readonly route: Route;
  /** Changes within the group that are no server's step, such as tags or a larger volume. */
  readonly others: readonly Resource[];
  readonly leftovers: readonly Leftover[];
}

export function otherChanges(group: PlannedGroup, steps: readonly Step[]): Resource[] {
  const covered = new Set(steps.flatMap(({ server }) => group.resourcesOf(server)));
  return group.resources.filter((resource) => resource.isChanged && !covered.has(resource));
}

export function preview(group: PlannedGroup, region: string, agenda: Agenda): string {
  const rows = agenda.steps.map((step) => {
    const note = agenda.route.relaunched.includes(step) ? " (out of turn: down while its successor boots)" : "";
    return [step.server, step.action, step.reason + note];
  });
  const section = (heading: string, lines: readonly string[]): string =>
    lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)].join("\n") : "";
  return [
    `${group.name} in ${region}: ${group.mode} mode, at most ${group.maxUnavailable} of ${group.servers.length} down`,
    section("Servers:", rows.length > 0 ? align(rows).split("\n") : []),
    section("Changes that take no server down:", agenda.others.map(describeChange)),
    section(
      "Auto Scaling groups to delete, which an interrupted apply did not record:",
      agenda.leftovers.map(({ name }) => name),
    ),
    section("Outside the group, and not applied:", group.foreignChanges.map(describeChange)),
  ]
    .filter(Boolean)
    .join("\n\n");
}
