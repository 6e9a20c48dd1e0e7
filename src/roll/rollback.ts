import { instancesOf, isLeaving, type ServerStatus } from "../status";
import { describeHealth, mayServe } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import type { Session } from "./session";

/**
 * Waits until a server is back in the Auto Scaling group of its previous version. That group launches for ever, so the
 * wait also ends with its first failure, which is then added to the roll's `halt`.
 */
export async function awaitComeback(session: Session, server: string, group: string, halt: Halt): Promise<Halt> {
  const launchesOf = (found: ServerStatus | undefined): ReturnType<typeof instancesOf> =>
    instancesOf(found).filter((it) => it.autoScalingGroup === group && !it.endedAtLaunch);
  const launching = new Set<string>();
  let found: ServerStatus | undefined;
  let failed: string | undefined;
  await session.until(async () => {
    found = await session.lookAt(server);
    const home = found?.autoScalingGroups.find(({ name }) => name === group);
    for (const { id, lifecycleState } of launchesOf(found))
      if (lifecycleState?.startsWith("Pending")) launching.add(id);
    failed = launchesOf(found).find((it) => launching.has(it.id) && isLeaving(it))?.id;
    return mayServe(found?.health ?? "down") || stillRuns(found, group) || !!failed || !!home?.launchFailure;
  });
  if (mayServe(found?.health ?? "down")) return halt;
  if (found && stillRuns(found, group)) {
    return new Halt(`${halt.message}\nThe previous version of ${server} still runs, but is ${describeHealth(found)}.`);
  }
  const second = await session.failure(server, `The previous version of ${server} did not come back either.`, failed);
  return new Halt(`${halt.message}\n${second.message}\nAuto Scaling goes on trying.`);
}

/** A successor with new interfaces takes nothing from the old instance, so Auto Scaling has nothing to bring back. */
function stillRuns(server: ServerStatus | undefined, group: string): boolean {
  if (server?.health !== "down" || !server.instance) return false;
  const { id, autoScalingGroup, lifecycleState, agent } = server.instance;
  const isWell = lifecycleState === "InService" && agent === "ready";
  return autoScalingGroup === group && isWell && server.interfaces.some(({ holder }) => holder === id);
}
