import type { GroupStatus, ServerStatus } from "../status";
import { isDoubtful, type Step } from "./steps";

/**
 * The servers that keep `server` from being taken down now; none if the group can spare it.
 * `remaining` holds the steps that the roll has not finished.
 */
export function blockersOf(
  server: string,
  status: GroupStatus,
  maxUnavailable: number,
  remaining: readonly Step[],
): ServerStatus[] {
  const self = status.servers.find(({ name }) => name === server);
  if (!self || self.health === "down" || self.health === "starting" || self.health === "retired") return [];

  const counts = (peer: ServerStatus): boolean => {
    const step = remaining.find((it) => it.server === peer.name);
    if (peer === self || peer.health === "retired" || step?.action === "add" || step?.action === "remove") return false;
    if (isClaimed(peer)) return true;
    // A server that has yet to be replaced gets the benefit of the doubt. One that this roll may have broken does not.
    return isDoubtful(peer.health) ? !step : peer.health !== "up";
  };
  const unavailable = status.servers.filter(counts);
  return unavailable.length < maxUnavailable ? [] : unavailable;
}

/** Waiting may help. */
export function isRecovering(server: ServerStatus): boolean {
  return server.health === "starting" || server.health === "unready" || isClaimed(server);
}

function isClaimed({ autoScalingGroups }: ServerStatus): boolean {
  return autoScalingGroups.some(({ claimedBy }) => claimedBy);
}

export function describeHealth(server: ServerStatus): string {
  if (server.health === "up") return isClaimed(server) ? "up, but about to be replaced" : "up";
  return server.problems.length > 0 ? `${server.health} (${server.problems.join("; ")})` : server.health;
}
