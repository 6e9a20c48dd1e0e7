import { requestFor } from "./one-by-one";
import type { Proposal } from "./proposal";
import { templateRequestFor } from "./relaunch";
import type { Session } from "./session";
import type { Wishes } from "./steps";

/** Makes the plans that the roll would apply, and halts on one that it would refuse. */
export async function checkPlans(session: Session, { order, steps }: Proposal, wishes: Wishes): Promise<void> {
  const { group } = session;
  const { relaunched, oneByOne, chained } = order;
  for (const { server } of relaunched) await session.plan(templateRequestFor(group, server), []);
  for (const [index, { server, force }] of oneByOne.entries()) {
    const request = requestFor(group, server, force);
    // A create-first server brings in those before it, which by its turn will have nothing left to change.
    await (group.lifecycle === "handover" && index > 0 ? session.checkScope(request) : session.plan(request, [server]));
  }
  if (chained.length > 0) {
    await session.plan(
      session.wholeGroup,
      steps.map(({ server }) => server),
    );
  } else if (!wishes.server && group.foreignChanges.length > 0) {
    await session.checkScope(session.wholeGroup);
  }
}
