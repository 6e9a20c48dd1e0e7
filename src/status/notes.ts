import { type Notice, PULSE_PORT } from "../protocol";
import { instancesOf } from "./assess";
import { failureLinesOf } from "./failures";
import type {
  AutoScalingGroupStatus,
  GroupStatus,
  Health,
  InstanceStatus,
  ServerStatus,
  SpareStatus,
  VolumeStatus,
} from "./model";

// What `berth status` says below its table.

/** Completes "the server is". */
export const wordsFor = (health: Health): string => (health === "maintenance" ? "in maintenance" : health);

export function launchFailuresOf({ name, autoScalingGroups }: ServerStatus): string[] {
  return autoScalingGroups.flatMap((group) =>
    group.launchFailure ? `${name}: Auto Scaling group ${group.name} cannot launch: ${group.launchFailure}` : [],
  );
}

const NOTICES: Record<Notice["subject"], (text: string) => string> = {
  files: (text) => {
    const cure = text.includes(": stepDown: ") ? "Repair the cluster" : "Correct the file";
    return ` refuses a new ${text}. It runs on the old one. ${cure}, or go back to the old one, and apply.`;
  },
  secrets: (text) => ` refuses a new ${text}. Every server keeps the last value that worked. Store a good one.`,
  reads: (text) => `: ${text.replace(/\.$/, "")}. It runs on the last value, and its successor may not start.`,
};

function changeNotesOf({ name, staleFor, awaitsTurn, isChanging }: ServerStatus): string[] {
  return [
    ...(staleFor.length > 0 ? [`${name} needs a new instance for a change of ${staleFor.join(", ")}.`] : []),
    ...(isChanging ? [`${name} is changing its files or secrets in place.`] : []),
    ...(awaitsTurn
      ? [`${name} takes a change at its turn. Raise its number, or run berth roll --server ${name}.`]
      : []),
  ];
}

/** Said once for a group, since its servers share their spec. */
export function groupNotesOf({ servers, inPlace = [] }: GroupStatus): string[] {
  const changes = inPlace.length > 0 ? [`The next apply makes a change in place: ${inPlace.join(", ")}.`] : [];
  return [...changes, ...uncheckedNoteOf(servers)];
}

function uncheckedNoteOf(servers: readonly ServerStatus[]): string[] {
  const unchecked = servers.filter(({ heldPorts, health }) => heldPorts && health === "up");
  const ports = [...new Set(unchecked.flatMap(({ heldPorts = [] }) => heldPorts))];
  const fault =
    ports.length > 0
      ? `A new instance has to listen on ${ports.join(", ")}, but nothing checks a running one`
      : "Nothing checks the service, so up means only that start has run";
  return unchecked.length > 0 ? [`${fault}. Add a healthCheck.`] : [];
}

/** An agent that could not record its failure has still written it to its console. */
function resignationNotesOf({ id, failure }: InstanceStatus, { lastFailure }: ServerStatus): string[] {
  const command = `aws ec2 get-console-output --latest --output text --instance-id ${id}`;
  const hint = `its console has the output: ${command}`;
  return lastFailure?.instanceId === id ? [hint] : [`the launch of ${id} ${failure}`, hint];
}

/** Only the last failure is on record. Of an earlier one there is the Auto Scaling group that it scaled to zero. */
export function hasFailed({ id, autoScalingGroup }: InstanceStatus, server: ServerStatus): boolean {
  const home = server.autoScalingGroups.find(({ name }) => name === autoScalingGroup);
  return id === server.lastFailure?.instanceId || (home?.desiredCapacity === 0 && !home.proven);
}

function keptNotesOf(server: ServerStatus): string[] {
  return server.otherInstances
    .filter((it) => it.state === "running" && it.lifecycleState?.endsWith(":Wait") && hasFailed(it, server))
    .map(({ id }) => `${id} still runs. With rollout.keepFailedSeconds, it stays for so long or until the next apply.`);
}

function volumeNotesOf({ volumes, keptVolumes }: ServerStatus): string[] {
  const snapshotOf = ({ latestSnapshot: it }: VolumeStatus): string =>
    it ? `its latest snapshot is ${it.id}, of ${it.takenAt.slice(0, 16).replace("T", " ")} UTC` : "it has no snapshot";
  const isKnown = ({ latestSnapshot }: VolumeStatus): boolean => latestSnapshot !== undefined;
  return [
    ...volumes.filter(isKnown).map((it) => `volume ${it.name}: ${snapshotOf(it)}.`),
    ...keptVolumes.map((it) => {
      const copy = `${it.id}, ${it.fromSnapshot ? `from ${it.fromSnapshot}` : "the original"}`;
      return `volume ${it.name}: ${copy}, is kept and not in use${isKnown(it) ? `; ${snapshotOf(it)}` : ""}.`;
    }),
  ];
}

const SPARE_STATES: Record<SpareStatus["state"], string> = {
  preparing: "is preparing",
  watching: "is watching",
  "not-watching": `is not watching. If that lasts, read its console, and check that it can reach TCP port ${PULSE_PORT} of the server's eth0`,
  stopped: "is prepared and stopped",
  leaving: "is being terminated",
};

const describeSpare = ({ id, state }: SpareStatus): string => `its spare ${id} ${SPARE_STATES[state]}.`;

function spareNotesOf({ spares }: AutoScalingGroupStatus): string[] {
  return spares.filter(({ state }) => state !== "not-watching").map(describeSpare);
}

function spareTroublesOf({ standby, spares, desiredCapacity, proven }: AutoScalingGroupStatus): string[] {
  if (spares.length > 0) return spares.filter(({ state }) => state === "not-watching").map(describeSpare);
  return standby && desiredCapacity > 0 && proven ? ["it has no spare. If that lasts, apply again."] : [];
}

/** Each says what is wrong now, and the smallest step that mends it. A server with one is not green. */
export function troubleNotesOf(server: ServerStatus, group: string): string[] {
  const { name, health, problems, concerns, notices, interfaces, volumes, autoScalingGroups } = server;
  const risks = [...interfaces, ...volumes]
    .filter(({ deleteOnTermination }) => deleteOnTermination)
    .map(({ id }) => `${id} has DeleteOnTermination set, and would be deleted with its instance.`);
  const cure = cureFor(server, group);
  return [
    ...(problems.length > 0 ? [`${name} is ${wordsFor(health)}: ${problems.join("; ")}.`] : []),
    ...(cure ? [`${name}: ${cure}`] : []),
    ...notices.map(({ subject, text }) => name + NOTICES[subject](text)),
    ...launchFailuresOf(server),
    ...[...concerns, ...risks, ...autoScalingGroups.flatMap(spareTroublesOf)].map((note) => `${name}: ${note}`),
  ];
}

function cureFor(server: ServerStatus, group: string): string | undefined {
  const { name, health, instance, interfaces, volumes, autoScalingGroups } = server;
  const restart = `berth restart ${group} ${name}`;
  if (health === "maintenance") return `put it back with berth maintain ${group} ${name} --end.`;
  if (health === "silent") {
    const force = instance?.takes?.includes("step-down") ? " --force" : "";
    return `run systemctl restart attach-eni on it, or ${restart}${force}, which reboots it.`;
  }
  if (instance?.isOverdue) return "its service still runs and may be recovering its data, so it is left to finish.";
  if (health !== "down") return undefined;

  const isWhole = instance?.state === "running" && [...interfaces, ...volumes].every((it) => it.holder === instance.id);
  if (isWhole && instance.agent === "unhealthy") return `run ${restart}.`;
  if (instance?.agent === "failed" && !instance.autoScalingGroup) return "its agent tries again every 30 s.";
  if (autoScalingGroups.some(({ desiredCapacity }) => desiredCapacity) && !instance) return undefined;
  if (instance) return `run berth roll --server ${name}, which first puts back what it lacks.`;
  const why =
    autoScalingGroups.length > 0
      ? "its Auto Scaling group is scaled to zero"
      : "nothing launches another instance for it";
  const hasFailedLaunch = server.lastFailure ?? instancesOf(server).find(({ failure }) => failure);
  return hasFailedLaunch
    ? `${why}. Fix what made the launch fail, or go back to the old values, and then run berth roll.`
    : `${why}. Run berth roll to bring it back.`;
}

/** The troubles of all servers come first, then the failures of those that do not work, and then what is merely so. */
export function notesOf({ name, servers }: GroupStatus): string[] {
  const works = ({ health }: ServerStatus): boolean => health === "up";
  return [
    ...servers.flatMap((server) => troubleNotesOf(server, name)),
    ...servers.filter((server) => !works(server)).flatMap(pastNotesOf),
    ...servers.flatMap(standingNotesOf),
    ...servers.filter(works).flatMap(pastNotesOf),
  ];
}

function pastNotesOf(server: ServerStatus): string[] {
  const resigned = instancesOf(server).find(({ failure }) => failure);
  const hints = [...(resigned ? resignationNotesOf(resigned, server) : []), ...keptNotesOf(server)];
  return [...failureLinesOf(server), ...hints.map((note) => `${server.name}: ${note}`)];
}

function standingNotesOf(server: ServerStatus): string[] {
  const { name, autoScalingGroups, uncleanStop } = server;
  const leftovers = autoScalingGroups
    .filter(({ leftBehind }) => leftBehind)
    .map((group) => {
      const content = group.instanceIds.join(", ") || "empty";
      return `Auto Scaling group ${group.name} (${content}) is left from an apply that has not finished.`;
    });
  const unclean = uncleanStop ? [`${uncleanStop.instanceId} was not stopped cleanly, since ${uncleanStop.cause}.`] : [];
  const notes = [...unclean, ...autoScalingGroups.flatMap(spareNotesOf), ...volumeNotesOf(server), ...leftovers];
  return [...changeNotesOf(server), ...notes.map((note) => `${name}: ${note}`)];
}
