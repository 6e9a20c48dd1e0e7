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
  files: (text) =>
    ` refuses a new ${text}. It runs on the old one. Correct the file, or go back to the old one, and apply.`,
  secrets: (text) => ` refuses a new ${text}. Every server keeps the last value that worked. Store a good one.`,
  reads: (text) => `: ${text.replace(/\.$/, "")}. It runs on the last value, and its successor may not start.`,
};

function changeNotesOf({ name, staleFor, isChanging, notices }: ServerStatus): string[] {
  return [
    ...(staleFor.length > 0 ? [`${name} needs a new instance for a change of ${staleFor.join(", ")}.`] : []),
    ...(isChanging ? [`${name} is changing its files or secrets in place.`] : []),
    ...notices.map(({ subject, text }) => name + NOTICES[subject](text)),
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

function spareNotesOf({ standby, spares, desiredCapacity, proven }: AutoScalingGroupStatus): string[] {
  if (spares.length > 0) return spares.map(({ id, state }) => `its spare ${id} ${SPARE_STATES[state]}.`);
  return standby && desiredCapacity > 0 && proven ? ["it has no spare. If that lasts, apply again."] : [];
}

export function notesOf(server: ServerStatus): string[] {
  const { name, health, problems, interfaces, volumes, autoScalingGroups } = server;
  const staysDown = health === "down" && autoScalingGroups.every((it) => !it.desiredCapacity);
  const whyItStays =
    autoScalingGroups.length > 0
      ? "its Auto Scaling group is scaled to zero"
      : "nothing launches another instance for it";
  const leftovers = autoScalingGroups
    .filter(({ leftBehind }) => leftBehind)
    .map((group) => {
      const content = group.instanceIds.join(", ") || "empty";
      return `${name}: Auto Scaling group ${group.name} (${content}) is left from an apply that has not finished.`;
    });
  const resigned = instancesOf(server).find(({ failure }) => failure);
  const wayBack =
    (resigned ?? server.lastFailure)
      ? "Fix what made the launch fail, or go back to the old values, and then run berth roll."
      : "Run berth roll to bring it back.";
  const risks = [...interfaces, ...volumes]
    .filter(({ deleteOnTermination }) => deleteOnTermination)
    .map(({ id }) => `${name}: ${id} has DeleteOnTermination set, and would be deleted with its instance.`);
  return [
    ...(problems.length > 0 ? [`${name} is ${wordsFor(health)}: ${problems.join("; ")}.`] : []),
    ...(health === "maintenance" ? [`${name}: put it back with berth maintain --end.`] : []),
    ...(staysDown ? [`${name}: ${whyItStays}. ${wayBack}`] : []),
    ...changeNotesOf(server),
    ...launchFailuresOf(server),
    ...failureLinesOf(server),
    ...[
      ...(resigned ? resignationNotesOf(resigned, server) : []),
      ...keptNotesOf(server),
      ...autoScalingGroups.flatMap(spareNotesOf),
      ...volumeNotesOf(server),
    ].map((note) => `${name}: ${note}`),
    ...risks,
    ...leftovers,
  ];
}
