import { addressesOf, type Session } from "./session";
import { stepDown } from "./step-down";
import { type Step, takesDown } from "./steps";
import { requireCleanStop } from "./unclean";
import { applyAndWatch } from "./watch-apply";

/** Applies the whole of a create-first group. The launch hooks pace it, and the agents keep it within the budget. */
export async function rollChained(session: Session, agreed: readonly Step[]): Promise<void> {
  const { group } = session;
  const steps: Step[] = [];
  for (const step of agreed) if (!(await session.hasRecovered(step))) steps.push(step);

  // The agent would refuse too, but only at the end of its launch timeout. Terraform removes servers at once.
  const inOrder = steps.toSorted((a, b) => (a.server < b.server ? -1 : 1));
  const first = steps.some(({ action }) => action === "repair") ? undefined : inOrder.find(takesDown);
  for (const step of inOrder) {
    if (step === first || step.action === "remove") await session.awaitBudget(step.server, steps);
    if (step.action === "remove") await stepDown(session, step.server, steps);
  }

  const allowed = steps.map(({ server }) => server);
  let forced = steps.filter(({ force }) => force).map(({ server }) => server);
  for (;;) {
    const replace = addressesOf(forced.flatMap((server) => group.replacementsFor(server)));
    const plan = await session.plan({ ...session.wholeGroup, replace }, allowed);
    const stillDue = forced.filter((server) => !session.wasReplaced(server, plan));
    if (stillDue.length === forced.length) {
      await session.beginReplacing();
      if (await applyAndWatch(session, plan)) break;
    }
    forced = stillDue;
  }
  for (const { server, action, health } of steps) if (action !== "remove") await session.awaitHealth(server, health);
  for (const step of steps) if (step.action !== "remove") await requireCleanStop(session, step);
}
