import { describeChange, disrupts, type PlannedGroup, resourcesOf } from "../terraform";
import { Halt } from "./halt";

const COMPUTE = /^aws_(instance|autoscaling_group)$/;

/** Halts unless the plan stays inside the group, and takes down no server but the `allowed` ones. */
export function inspect(group: PlannedGroup, allowed: readonly string[]): void {
  refuse(
    `it changes what ${group.name} depends on, outside the group`,
    group.foreignChanges.map(describeChange),
    "Apply that first, with terraform apply -target=ADDRESS.",
  );
  refuse(
    "it takes down servers whose turn it is not",
    group.disrupted
      .filter((server) => !allowed.includes(server))
      .flatMap((server) => group.resourcesOf(server).filter(disrupts).map(describeChange)),
    "If the configuration changed during the roll, run it again. Otherwise make this change to one server at a time.",
  );

  // Nothing orders the rest behind a successor's launch hook: they would all go at once.
  const unchained = (server: string): string[] =>
    group
      .resourcesOf(server)
      .filter((resource) => disrupts(resource) && !COMPUTE.test(resource.type))
      .map(describeChange);
  const affected = group.servers.filter((server) => unchained(server).length > 0);
  refuse(
    `it replaces interfaces, addresses or volumes of more than ${group.maxUnavailable} of the servers at once`,
    affected.length > group.maxUnavailable ? affected.flatMap(unchained) : [],
    "Make this change to one server at a time, or accept an outage with allow_all_at_once and terraform apply.",
  );
}

/** Terraform refuses -target while a move is pending, and would say so only after the user has agreed to the roll. */
export function refuseMoves(group: PlannedGroup): void {
  const moved = resourcesOf(group.plan).filter((resource) => resource.previous_address);
  refuse(
    "it moves resources",
    moved.map((resource) => `${resource.previous_address} -> ${resource.address}`),
    "Record the moves first, with terraform apply -refresh-only.",
  );
}

function refuse(fault: string, evidence: readonly string[], fix: string): void {
  if (evidence.length === 0) return;
  throw new Halt([`The plan was not applied, because ${fault}:`, ...evidence.map((it) => `  ${it}`), fix].join("\n"));
}
