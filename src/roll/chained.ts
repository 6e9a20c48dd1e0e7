import { UserError } from "../errors";
import type { PlannedGroup } from "../terraform";
import { relaunch } from "./relaunch";
import { addressesOf, type Session } from "./session";
import type { Step } from "./steps";
import { applyAndWatch } from "./watch";

/**
 * Rolls a create-first group. Its apply is already a roll, which the agents keep within the budget, but always in the
 * order of the chain: -target on one Auto Scaling group would roll those before it too. So the servers that have to go
 * out of turn are relaunched through the Auto Scaling API, and the rest is one apply.
 */
export async function rollChained(session: Session, steps: readonly Step[]): Promise<void> {
  const { group } = session;
  const early = outOfTurn(group, steps);
  const rest = steps.filter((step) => !early.includes(step));
  for (const [index, step] of early.entries()) await relaunch(session, step, [...early.slice(index), ...rest]);
  if (passesOver(group, steps)) return;

  // The agent would refuse too, but only at the end of its launch timeout.
  const first = rest.find(takesDown);
  if (first && !rest.some(({ action }) => action === "mend")) await session.awaitBudget(first.server, rest);

  const allowed = steps.map(({ server }) => server);
  let forced = rest.filter(({ force }) => force).map(({ server }) => server);
  for (;;) {
    const replace = addressesOf(forced.flatMap((server) => group.computeOf(server)));
    const plan = await session.plan({ ...session.wholeGroup, replace }, allowed);
    const stillDue = forced.filter((server) => !session.wasReplaced(server, plan));
    if (stillDue.length === forced.length && (await applyAndWatch(session, plan))) break;
    forced = stillDue;
  }
  for (const { server, action } of rest) if (action !== "remove") await session.awaitHealth(server);
}

/** The steps that the apply cannot take, or would take too late. */
export function outOfTurn(group: PlannedGroup, steps: readonly Step[]): Step[] {
  if (!passesOver(group, steps)) {
    // A down server uses up the budget, so the servers before it in the chain would wait for it in vain.
    const isAwaited = ({ server }: Step): boolean => steps.some((other) => takesDown(other) && other.server < server);
    return steps.filter((step) => step.action === "mend" && isAwaited(step));
  }
  const needsApply = steps.find(({ action }) => action === "add" || action === "remove");
  if (!needsApply) return [...steps];
  throw new UserError(
    `Only an apply of the whole group can ${needsApply.action} ${needsApply.server}, and that would change ` +
      "other servers too. Drop --server.",
  );
}

/** Whether `--server` left out a server that an apply would change. */
export function passesOver(group: PlannedGroup, steps: readonly Step[]): boolean {
  return [...group.servers, ...group.disrupted].some(
    (server) => group.pendingOf(server).length > 0 && !steps.some((step) => step.server === server),
  );
}

const takesDown = ({ action }: Step): boolean => action === "update" || action === "recycle";
