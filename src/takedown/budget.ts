import { type GroupStatus, type Health, type ServerStatus, wordsFor } from "../status";

/** What a roll has yet to do to a server. */
interface DueStep {
  readonly server: string;
  readonly action: "repair" | "add" | "update" | "recycle" | "remove";
}

/** Nothing says that such a server has stopped serving, so to take it down costs the group one. */
export const mayServe = (health: Health): boolean => health !== "down" && health !== "starting" && health !== "retired";

/**
 * The servers that keep `server` from being taken down now; none if it may be.
 * `remaining` holds the steps that the roll has not finished.
 */
export function blockersOf(
  server: string,
  status: GroupStatus,
  maxUnavailable: number,
  remaining: readonly DueStep[],
  ignoresReady = false,
  trustsUnknown = false,
): ServerStatus[] {
  const self = status.servers.find(({ name }) => name === server);
  if (!self || !mayServe(self.health)) return [];

  const actionOf = ({ name }: ServerStatus): DueStep["action"] | undefined =>
    remaining.find((it) => it.server === name)?.action;
  const peers = status.servers.filter(
    (peer) => peer !== self && peer.health !== "retired" && actionOf(peer) !== "add" && actionOf(peer) !== "remove",
  );
  const unavailable = peers.filter((peer) => {
    if (isClaimed(peer)) return true;
    // A server that has yet to be replaced gets the benefit of the doubt. One that this roll may have broken does not.
    if (peer.health === "unknown") return !trustsUnknown && !actionOf(peer);
    return peer.health !== "up" && peer.health !== "unready";
  });
  const isSpent = unavailable.length >= maxUnavailable;
  return peers.filter((peer) => (isSpent && unavailable.includes(peer)) || (!ignoresReady && isUnready(peer)));
}

/** Also while a load balancer is still making up its mind. */
export function isUnready({ health, instance }: ServerStatus): boolean {
  return health === "unready" || (health === "starting" && instance?.agent === "healthy");
}

/** Waiting may help. */
export function isRecovering(server: ServerStatus): boolean {
  return server.health === "starting" || server.health === "unready" || isClaimed(server);
}

export function isClaimed({ autoScalingGroups, isChanging }: ServerStatus): boolean {
  return isChanging || autoScalingGroups.some(({ claimedBy }) => claimedBy);
}

export function describeHealth(server: ServerStatus): string {
  if (server.health === "up" && server.isChanging) return "up, but changing its files or secrets";
  if (server.health === "up") return isClaimed(server) ? "up, but about to be replaced" : "up";
  return wordsFor(server.health) + (server.problems.length > 0 ? ` (${server.problems.join("; ")})` : "");
}

export function explainBlockers(server: string, blockers: readonly ServerStatus[], maxUnavailable: number): string {
  const cause = blockers.every(isUnready)
    ? "every other server has to be ready"
    : `maxUnavailable is ${maxUnavailable}`;
  const down = blockers.find(({ health }) => !["silent", "unready", "unknown", "maintenance"].includes(health));
  return [
    `Server ${server} cannot be taken down, since ${cause} and`,
    ...blockers.map((peer) => `  ${peer.name} is ${describeHealth(peer)}`),
    ...(down ? [`Fix that first, with berth roll --recycle --server ${down.name}.`] : []),
    ...(blockers.some(({ health }) => health === "silent") ? [SILENT_ADVICE] : []),
    ...(blockers.some(({ health }) => health === "unknown") ? [UNKNOWN_ADVICE] : []),
    ...(blockers.some(({ health }) => health === "maintenance") ? [MAINTENANCE_ADVICE] : []),
    ...(blockers.some(isUnready) ? [UNREADY_ADVICE] : []),
  ].join("\n");
}

export const SILENT_ADVICE =
  "A silent server may still serve. Restart attach-eni on it, or replace it with berth roll --recycle --server NAME. " +
  "If that is refused and you know it to be dead, terminate its instance.";

export const UNKNOWN_ADVICE =
  "Check such a server yourself. If it works, go on with berth roll --trust-unknown --server NAME for the next.";

export const MAINTENANCE_ADVICE = "When the work on it is done, run berth maintain --end.";

const UNREADY_ADVICE = "Repair the cluster first. To roll it as it is, at the risk of its quorum, pass --ignore-ready.";

export const describeOverdue = (server: string): string =>
  `The service of ${server} still runs and may be recovering its data, so it is left to finish. berth status follows it.`;
