import type { GroupStatus, Health, ServerStatus } from "../status";
import { blockersOf, explainBlockers, isClaimed } from "../takedown/budget";
import type { Step } from "./steps";

/** Why the roll will stop, if each of the steps in their `order` succeeds and nothing else changes. */
export function foreseeRefusal(
  order: readonly Step[],
  status: GroupStatus,
  maxUnavailable: number,
  ignoresReady: boolean,
  trustsUnknown = false,
): string | undefined {
  let { servers } = status;
  for (const [index, { server, action }] of order.entries()) {
    const remaining = order.slice(index);
    const blockers = blockersOf(server, { ...status, servers }, maxUnavailable, remaining, ignoresReady, trustsUnknown);
    if (blockers.some(isLasting)) return explainBlockers(server, blockers, maxUnavailable);
    servers = servers.map((it) =>
      it.name === server ? { ...it, health: healthAfter(action, it), autoScalingGroups: [] } : it,
    );
  }
  return undefined;
}

/** A console that says nothing of a server will hardly say more of its successor. */
function healthAfter(action: Step["action"], { health }: ServerStatus): Health {
  if (action === "remove") return "retired";
  return health === "unknown" ? health : "up";
}

const isLasting = (peer: ServerStatus): boolean => peer.health !== "starting" && !isClaimed(peer);
