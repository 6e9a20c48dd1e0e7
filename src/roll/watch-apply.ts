import { SetDesiredCapacityCommand } from "@aws-sdk/client-auto-scaling";
import { ignoring } from "../aws";
import { messageOf } from "../errors";
import { type GroupStatus, instancesOf, isLeaving, type ServerStatus } from "../status";
import { Halt } from "../takedown/halt";
import { awaitComeback } from "./rollback";
import type { InspectedPlan, Session } from "./session";
import { restoreSpares } from "./spares";

/** An Auto Scaling group that this apply created, and that has yet to prove itself. */
interface Attempt {
  readonly server: string;
  readonly group: string;
  readonly instanceId?: string;
  readonly failed: boolean;
  readonly rollsBack: boolean;
}

/**
 * Applies a plan that creates Auto Scaling groups, and shows its progress. Terraform waits for as long as a failed
 * successor's group is there, so the first such failure interrupts it. Resolves to false if the plan was stale.
 */
export async function applyAndWatch(session: Session, plan: InspectedPlan): Promise<boolean> {
  const known = (await session.look()).servers.flatMap(groupNamesOf);
  const stop = new AbortController();
  const applying = Promise.allSettled([session.apply(plan, stop.signal)]);

  let failed: Attempt | undefined;
  try {
    while (!failed && !(await Promise.race([applying, session.pause()]))) {
      // An apply that is going well is not worth stopping because we cannot see it.
      const status = await lookIfPossible(session);
      failed = status ? launchesIn(status, known).find((launch) => launch.failed) : undefined;
    }
  } finally {
    stop.abort();
    await applying;
  }

  const [outcome] = await applying;
  if (outcome.status === "fulfilled") return outcome.value;
  if (!failed && !(outcome.reason instanceof Halt)) throw outcome.reason;
  const [launch, ...others] = failed ? [failed] : await seeThrough(session, known);
  if (!launch) throw outcome.reason;

  // An image that never runs the agent cannot resign: its group would go on launching. One that resigned is going.
  for (const { server, group } of [launch, ...others]) {
    await scale(session, group, 0).then(
      () => session.log(scaledDown(server, group)),
      ignoring(/^(ValidationError|ScalingActivityInProgress)/),
    );
  }
  const cause = failed ? `The successor of ${launch.server} did not come into service.` : messageOf(outcome.reason);
  const halt = await session.failure(launch.server, cause, launch.instanceId);
  throw launch.rollsBack ? await awaitRollback(session, launch.server, halt) : halt;
}

export function scaledDown(server: string, group: string): string {
  return `${server}: scaled ${group} to zero, since its launch has failed`;
}

/**
 * Terraform may fail for reasons of its own, and an instance may fence at any moment, so each launch decides its own
 * fate. Resolves to those that have failed, or that have no instance to lose.
 */
async function seeThrough(session: Session, known: readonly string[]): Promise<Attempt[]> {
  const announced = new Set<string>();
  let hopeless: Attempt[] = [];
  await session.until(async () => {
    hopeless = [];
    const status = await lookIfPossible(session);
    if (!status) return false;
    const launches = launchesIn(status, known);
    hopeless = launches.filter(({ failed, instanceId }) => failed || !instanceId);
    const underWay = launches.filter((launch) => isUnderWay(launch, status));
    for (const { server, group } of underWay.filter((it) => !announced.has(it.group))) {
      session.log(`${server}: Terraform has failed, and the launch in ${group} goes on. Waiting for its end.`);
      announced.add(group);
    }
    return underWay.length === 0;
  });
  return hopeless;
}

function isUnderWay({ server, group, instanceId, failed }: Attempt, { servers }: GroupStatus): boolean {
  const found = servers.find(({ name }) => name === server);
  const instance = instancesOf(found).find(({ id }) => id === instanceId);
  if (instance) return !failed && instance.lifecycleState !== "InService";
  const home = found?.autoScalingGroups.find(({ name }) => name === group);
  return !!home?.desiredCapacity && !home.launchFailure;
}

async function lookIfPossible(session: Session): Promise<GroupStatus | undefined> {
  return session.look().catch((error: unknown) => void session.log(messageOf(error)));
}

/** The agent starts the previous version as it gives up. One that hung or died has not. */
async function awaitRollback(session: Session, server: string, halt: Halt): Promise<Halt> {
  const groups = (await session.lookAt(server))?.autoScalingGroups.filter(({ proven }) => proven) ?? [];
  const previous = groups.find(({ desiredCapacity }) => desiredCapacity > 0) ?? groups[0];
  if (!previous) return halt;
  if (previous.desiredCapacity === 0) await scale(session, previous.name, 1);
  const outcome = await awaitComeback(session, server, previous.name, halt);
  await restoreSpares(session, previous);
  return outcome;
}

async function scale({ aws }: Session, AutoScalingGroupName: string, DesiredCapacity: number): Promise<void> {
  await aws.autoScaling.send(new SetDesiredCapacityCommand({ AutoScalingGroupName, DesiredCapacity }));
}

/** With those that are gone, which only their instances still name. */
function groupNamesOf(server: ServerStatus): string[] {
  const homes = instancesOf(server).flatMap(({ autoScalingGroup }) => autoScalingGroup ?? []);
  return [...new Set([...server.autoScalingGroups.map(({ name }) => name), ...homes])];
}

export function launchesIn(status: GroupStatus, known: readonly string[]): Attempt[] {
  return status.servers.flatMap((server) =>
    groupNamesOf(server).flatMap((group) => {
      const found = server.autoScalingGroups.find(({ name }) => name === group);
      if (known.includes(group) || found?.proven) return [];
      const first = instancesOf(server).findLast((it) => it.autoScalingGroup === group && !it.endedAtLaunch);
      // The provider creates a group empty, so zero means "resigned" only once it has launched something.
      const failed = !!first && (isLeaving(first) || found?.desiredCapacity === 0);
      // An agent starts the previous version before it deletes its own group.
      const rollsBack = found?.rollsBack || server.autoScalingGroups.some((it) => it.proven && it.desiredCapacity > 0);
      return { server: server.name, group, instanceId: first?.id, failed, rollsBack };
    }),
  );
}
