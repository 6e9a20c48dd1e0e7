// No apply guards a relaunch, so it takes its place in the budget with a tag on the server's Auto Scaling group.
import { TAG } from "../protocol";
import type { GroupStatus } from "../status";
import { type Lease, takeLease } from "../takedown/lease";
import { epochSecondIn, setTag } from "../takedown/tags";
import type { Session } from "./session";
import type { Step } from "./steps";

/** Long enough for the terminated instance to show as leaving; short enough that a killed roll is soon forgotten. */
const LOCK_SECONDS = 60;
/** For the tags of others to converge. */
const SETTLE_MS = 1000;
/** Two rolls that have seen each other try again after a random part of this. */
const BACKOFF_MS = 10_000;

/** Returns once the group can spare the server, and everyone else counts it as down. */
export async function lock(session: Session, server: string, group: string, remaining: readonly Step[]): Promise<void> {
  for (;;) {
    await session.awaitBudget(server, remaining);
    if ((await takeLease(leaseOf(session, server, group, remaining))).length === 0) return;
    await session.pause(Math.random() * BACKOFF_MS);
  }
}

export function renewLock({ aws }: Session, group: string): Promise<void> {
  return setTag(aws, group, TAG.lock, epochSecondIn(LOCK_SECONDS));
}

export function unlock({ aws }: Session, group: string): Promise<void> {
  return setTag(aws, group, TAG.lock, undefined);
}

/** A lock is known by the second at which it ends. One of a spare or of another roll may take its place, and must stay. */
function leaseOf(session: Session, server: string, group: string, remaining: readonly Step[]): Lease {
  const own = epochSecondIn(LOCK_SECONDS);
  let shown: string | undefined;
  return {
    server,
    declare: () => setTag(session.aws, group, TAG.lock, own),
    withdraw: async () => ((shown ?? own) === own ? unlock(session, group) : undefined),
    async lookAgain() {
      await session.pause(SETTLE_MS);
      const status = await session.look();
      shown = lockIn(status, group);
      return status;
    },
    isShownIn: (status) => lockIn(status, group) === own,
    blockersIn: (status) => session.blockersIn(status, server, remaining),
  };
}

function lockIn({ servers }: GroupStatus, group: string): string | undefined {
  const until = servers.flatMap((it) => it.autoScalingGroups).find(({ name }) => name === group)?.lockedUntil;
  return until && String(Date.parse(until) / 1000);
}
