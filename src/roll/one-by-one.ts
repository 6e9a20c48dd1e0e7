import type { ServerStatus } from "../status";
import { canStepDown } from "../takedown/request";
import type { GroupPlan, PlanRequest } from "../terraform";
import { idleTemplatesOf, mend, sharedChangesOf } from "./mend";
import { announceRetirement } from "./retirement";
import { addressesOf, type Session } from "./session";
import { stepDown } from "./step-down";
import { type Step, takesDown } from "./steps";
import { canTerminateFirst, planDrain, terminate } from "./terminate-first";
import { requireCleanStop } from "./unclean";
import { removeUnrecorded, runsUnrecorded } from "./unrecorded";
import { applyAndWatch } from "./watch-apply";

/** Gives each server a targeted apply, and waits for its health before the next. */
export async function rollOneByOne(session: Session, steps: readonly Step[]): Promise<void> {
  for (const [index, step] of steps.entries()) {
    if (await session.hasRecovered(step)) continue;
    session.log(`${step.server}: ${step.action} (${index + 1} of ${steps.length})`);
    // A create-first server's launch waits for its parts anyway.
    if (takesDown(step) && session.group.lifecycle !== "handover") {
      await session.awaitBudget(step.server, steps.slice(index));
      await mend(session, step);
    }
    const before = await applyStep(session, step, steps.slice(index));
    if (step.action === "remove") continue;
    await session.awaitHealth(step.server, before?.health, before?.heldPorts);
    await requireCleanStop(session, step);
  }
}

/** Resolves to the server as it was before. */
async function applyStep(session: Session, step: Step, remaining: readonly Step[]): Promise<ServerStatus | undefined> {
  const { group } = session;
  const { server } = step;
  const hasRoom = async (): Promise<boolean> => (await session.blockers(server, remaining)).length === 0;
  let { force } = step;
  let hasSteppedDown = false;
  let drained: ServerStatus | undefined;
  for (;;) {
    const before = await session.lookAt(server);
    const plan = await session.plan(requestFor(group, server, force), [server]);

    if (force && session.wasReplaced(server, plan)) {
      force = false;
      continue;
    }
    if (!(await hasRoom())) {
      await session.awaitBudget(server, remaining);
      continue;
    }
    if (!hasSteppedDown && (group.lifecycle !== "handover" || step.action === "remove")) {
      await stepDown(session, server, remaining);
      hasSteppedDown = true;
      // That may take a minute, in which a peer may have gone down.
      if (canStepDown(before?.instance) && !(await hasRoom())) continue;
    }
    await session.beginReplacing();
    if (before && group.lifecycle !== "handover") {
      if (runsUnrecorded(before, plan.group)) {
        // Terminating it takes the server down outside any apply, so first make every other roll's plan stale.
        const touch = await session.plan(session.markerOnly, []);
        if ((await hasRoom()) && (await session.apply(touch))) await removeUnrecorded(session, before, plan.group);
        continue;
      }
      await removeUnrecorded(session, before, plan.group);
    }
    if (before && step.action === "remove" && group.lifecycle !== "handover")
      await announceRetirement(session.aws, before);
    const endsFirst = before && !drained && canTerminateFirst(plan.group, before);
    const drain = endsFirst && (await planDrain(session, plan.group, server));
    if (drain) {
      if (!(await hasRoom()) || !(await session.apply(drain))) continue;
      drained = before;
      await terminate(session, before);
    } else if (await (group.lifecycle === "instance" ? session.apply(plan) : applyAndWatch(session, plan))) {
      return drained ?? before;
    }
  }
}

export function requestFor(group: GroupPlan, server: string, force: boolean): PlanRequest {
  return {
    // -target brings in what a resource depends on, but not the attachments and registrations that depend on it.
    targets: addressesOf([...sharedChangesOf(group), ...idleTemplatesOf(group), ...group.resourcesOf(server)]),
    replace: force ? addressesOf(group.replacementsFor(server)) : [],
  };
}
