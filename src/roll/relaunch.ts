import * as autoScaling from "@aws-sdk/client-auto-scaling";
import { AwsError, ignoring } from "../aws";
import { isBeforeStart, ON_TRIAL, TAG } from "../protocol";
import { type AutoScalingGroupStatus, instancesOf, type InstanceStatus, isLeaving, type ServerStatus } from "../status";
import { describeOverdue, mayServe } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import { canStepDown } from "../takedown/request";
import { setTag } from "../takedown/tags";
import type { GroupPlan, PlanRequest, Resource } from "../terraform";
import { lock, renewLock, unlock } from "./lock";
import { idleTemplatesOf, mendingsOf, sharedChangesOf } from "./mend";
import { awaitComeback } from "./rollback";
import { addressesOf, type Session } from "./session";
import { dropSpares, restoreSpares } from "./spares";
import type { Step } from "./steps";
import { createStopgap } from "./stopgap";
import { stepDown } from "./step-down";
import { requireCleanStop } from "./unclean";
import { scaledDown } from "./watch-apply";

/** Replaces a server's instance within its present Auto Scaling group, from the launch template as now configured. */
export async function relaunch(session: Session, step: Step, remaining: readonly Step[]): Promise<void> {
  const { server } = step;
  if (await session.hasRecovered(step)) return;
  session.log(`${server}: ${step.action}, through Auto Scaling`);
  const updated = await updateTemplate(session, server);
  if ((await session.lookAt(server))?.autoScalingGroups.length === 0) await createStopgap(session, server, updated);

  const before = await session.lookAt(server);
  const home = before && homeOf(before, session.group.recordedIdsOf(server));
  if (!before || !home) {
    throw new Halt(`${server} has no Auto Scaling group to launch in. Restore it with the values that last worked.`);
  }
  const version = step.keepsVersion ? home.launchTemplateVersion : String(updated.was("latest_version"));
  const template = { id: String(updated.was("id")), version };
  const policy = await readPolicy(session, home.name);
  const launchFrom = (Version: string | undefined, DesiredCapacity: number): Promise<unknown> =>
    session.aws.autoScaling.send(
      new autoScaling.UpdateAutoScalingGroupCommand({
        AutoScalingGroupName: home.name,
        ...sourceOf({ LaunchTemplateId: template.id, Version }, policy),
        DesiredCapacity,
        // Whoever scaled it to zero may have lowered its maximum too.
        ...(home.desiredCapacity === 0 && { MaxSize: 1 }),
      }),
    );
  const restoreProof = async (): Promise<void> => {
    if (home.proven) await setTag(session.aws, home.name, TAG.proven, "berth roll");
  };
  const unchanged = template.version === home.launchTemplateVersion;
  // Another roll, or Auto Scaling itself, has been quicker.
  if (unchanged && before.instance && before.instance.id !== step.instanceId)
    return session.awaitHealth(server, step.health);

  if (canStepDown(before.instance)) {
    await session.awaitBudget(server, remaining);
    await stepDown(session, server, remaining);
  }
  await lock(session, server, home.name, remaining);
  await session.beginReplacing();
  await setTag(session.aws, home.name, TAG.revived, new Date().toISOString());
  // A group on trial resigns if its launch fails, even when this roll is no longer there to see it.
  if (!unchanged) await setTag(session.aws, home.name, TAG.proven, ON_TRIAL);
  await dropSpares(session, server, home);
  await launchFrom(template.version, 1);
  if (!(await terminateMembers(session, server, home, remaining))) {
    await restoreProof();
    await launchFrom(home.launchTemplateVersion, home.desiredCapacity);
    await unlock(session, home.name);
    await restoreSpares(session, home);
    throw new Halt(
      `Auto Scaling was busy with ${home.name} for as long as the group could wait. ${server} is as it was.`,
    );
  }

  const successor = await awaitLaunch(session, before);
  await unlock(session, home.name);
  if (successor?.lifecycleState === "InService") {
    await restoreSpares(session, home);
    // The group is named after the old values. If they were applied again, Terraform would leave the new instance alone.
    const outdated = session.group.computeOf(server).find((it) => it.isReplaced && it.was("id") === home.name);
    if (outdated && !unchanged) await session.taint(outdated);
    await session.awaitHealth(server, before.health);
    return requireCleanStop(session, step);
  }
  if (successor?.isOverdue) throw new Halt(describeOverdue(server));

  // The new version may have written to the volumes, so the old one comes back only if the group asks for that.
  await restoreProof();
  const rollsBack = home.rollsBack || (home.rollsBackUnstarted && !(await mayHaveStarted(session, server, successor)));
  const capacity = unchanged || rollsBack ? home.desiredCapacity : 0;
  await launchFrom(home.launchTemplateVersion, capacity);
  if (capacity === 0) session.log(scaledDown(server, home.name));
  else await restoreSpares(session, home);
  const halt = await session.failure(server, `The new instance of ${server} did not come into service.`, successor?.id);
  throw rollsBack && !unchanged && mayServe(before.health)
    ? await awaitComeback(session, server, home.name, halt)
    : halt;
}

/** Only the agent's own record says that it failed before it came to `start`. */
async function mayHaveStarted(
  session: Session,
  server: string,
  successor: InstanceStatus | undefined,
): Promise<boolean> {
  const failure = successor && (await session.lookAt(server))?.lastFailure;
  return !!successor && !(failure?.instanceId === successor.id && isBeforeStart(failure));
}

async function readPolicy({ aws }: Session, name: string): Promise<autoScaling.MixedInstancesPolicy | undefined> {
  const command = new autoScaling.DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [name] });
  return (await aws.autoScaling.send(command)).AutoScalingGroups?.[0]?.MixedInstancesPolicy;
}

/** A plain launch template would take the place of a group's list of instance types. */
function sourceOf(
  template: autoScaling.LaunchTemplateSpecification,
  policy: autoScaling.MixedInstancesPolicy | undefined,
): Pick<autoScaling.AutoScalingGroup, "LaunchTemplate" | "MixedInstancesPolicy"> {
  if (!policy) return { LaunchTemplate: template };
  const LaunchTemplate = { ...policy.LaunchTemplate, LaunchTemplateSpecification: template };
  return { MixedInstancesPolicy: { ...policy, LaunchTemplate } };
}

/** The launch template is not part of the chain, so it can be targeted, with all else that the new instance needs. */
export function templateRequestFor(group: GroupPlan, server: string): PlanRequest {
  const needed = [
    group.templateOf(server) ?? [],
    sharedChangesOf(group),
    idleTemplatesOf(group),
    mendingsOf(group, server),
  ];
  return { targets: addressesOf(needed.flat()) };
}

async function updateTemplate(session: Session, server: string): Promise<Resource> {
  const request = templateRequestFor(session.group, server);
  // The second plan is what tells the new version's number.
  for (let attempt = 0; attempt < 5; attempt++) {
    const plan = await session.plan(request, []);
    const template = plan.group.templateOf(server);
    const isDue = ({ address, isChanged }: Resource): boolean => isChanged && !!request.targets?.includes(address);
    if (template && !plan.group.resources.some(isDue)) return template;
    await session.apply(plan);
  }
  throw new Halt(
    `The launch settings of ${server} change in every plan. Look for a value such as timestamp() among the group's inputs.`,
  );
}

/** Of the groups that Terraform will clean up, if there are any: the one in use, else the newest. */
function homeOf(server: ServerStatus, recorded: readonly string[]): AutoScalingGroupStatus | undefined {
  const kept = server.autoScalingGroups.filter(({ name }) => recorded.includes(name));
  const groups = kept.length > 0 ? kept : server.autoScalingGroups;
  return groups.find(({ desiredCapacity }) => desiredCapacity > 0) ?? groups[0];
}

/**
 * Auto Scaling refuses while another of its activities is under way. Resolves to false if that outlasts the launch timeout,
 * or if the group can meanwhile no longer spare the server.
 */
async function terminateMembers(
  session: Session,
  server: string,
  home: AutoScalingGroupStatus,
  remaining: readonly Step[],
): Promise<boolean> {
  let staying = await refusedOf(session, home.instanceIds);
  if (staying.length > 0) session.log(`${server}: waiting for a scaling activity of ${home.name} to end`);
  await session.until(async () => {
    if (staying.length === 0) return true;
    await renewLock(session, home.name);
    // The activity may be this very instance's termination.
    const instances = instancesOf(await session.lookAt(server));
    staying = staying.filter((id) => instances.some((it) => it.id === id && !isLeaving(it)));
    if ((await session.blockers(server, remaining)).length > 0) return true;
    staying = await refusedOf(session, staying);
    return staying.length === 0;
  });
  return staying.length === 0;
}

/** Asks Auto Scaling to terminate the instances, and resolves to those for which it is too busy. */
async function refusedOf({ aws }: Session, ids: readonly string[]): Promise<string[]> {
  const refused: string[] = [];
  for (const InstanceId of ids) {
    const input = { InstanceId, ShouldDecrementDesiredCapacity: false };
    await aws.autoScaling
      .send(new autoScaling.TerminateInstanceInAutoScalingGroupCommand(input))
      .catch((error: unknown) => {
        if (error instanceof AwsError && error.code.startsWith("ScalingActivityInProgress")) refused.push(InstanceId);
        else ignoring(/^ValidationError$/)(error);
      });
  }
  return refused;
}

/** The first new instance that runs, once it is in service or has been abandoned. */
async function awaitLaunch(session: Session, before: ServerStatus): Promise<InstanceStatus | undefined> {
  const spares = before.autoScalingGroups.flatMap((group) => group.spares);
  const old = new Set([...instancesOf(before), ...spares].map(({ id }) => id));
  let successor: InstanceStatus | undefined;
  const hasEnded = async (): Promise<boolean> => {
    successor = instancesOf(await session.lookAt(before.name)).findLast(
      ({ id, endedAtLaunch }) => !old.has(id) && !endedAtLaunch,
    );
    return !!successor && (isLeaving(successor) || successor.lifecycleState === "InService");
  };
  // The launch timeout does not cover the wait for Auto Scaling to act, and an instance that comes late gets all of it.
  const seconds = 2 * session.group.launchTimeoutSeconds;
  await session.until(async () => (await hasEnded()) || !!successor, seconds);
  if (successor) await session.until(hasEnded, seconds);
  return successor;
}
