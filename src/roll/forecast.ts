import type { GroupStatus, ServerStatus } from "../status";
import { blockersOf, explainBlockers, isClaimed } from "./budget";
import type { Step } from "./steps";

/** Why the roll will stop, if each of the steps in their `order` succeeds and nothing else changes. */
export function foreseeRefusal(
  order: readonly Step[],
  status: GroupStatus,
  maxUnavailable: number,
  ignoresReady: boolean,
): string | undefined {
  let { servers } = status;
  for (const [index, { server, action }] of order.entries()) {
    const blockers = blockersOf(server, { ...status, servers }, maxUnavailable, order.slice(index), ignoresReady);
    if (blockers.some(isLasting)) return explainBlockers(server, blockers, maxUnavailable);
    const health = action === "remove" ? "retired" : "up";
    servers = servers.map((it) => (it.name === server ? { ...it, health, autoScalingGroups: [] } : it));
  }
  return undefined;
}

const isLasting = (peer: ServerStatus): boolean => peer.health !== "starting" && !isClaimed(peer);
