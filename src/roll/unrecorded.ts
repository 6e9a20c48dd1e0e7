import { DeleteAutoScalingGroupCommand } from "@aws-sdk/client-auto-scaling";
import { TerminateInstancesCommand } from "@aws-sdk/client-ec2";
import { ignoring } from "../aws";
import { type GroupStatus, instancesOf, isLeaving, type ServerStatus } from "../status";
import type { GroupPlan } from "../terraform";
import type { Session } from "./session";
import { awaitRelease } from "./terminate-first";

// An apply that is killed may have created something without recording it. A running apply's work looks the same, so
// a thing counts as unrecorded only if it was seen before a plan, which waits for the state lock, and is not in it.

export interface Leftover {
  readonly server: string;
  readonly name: string;
}

/** Auto Scaling groups that Terraform does not know, and so will never delete. */
export function leftoversOf(group: GroupPlan, status: GroupStatus): Leftover[] {
  const recorded = new Set(group.resources.map((resource) => resource.was("id")));
  return status.servers.flatMap(({ name: server, autoScalingGroups }) =>
    autoScalingGroups.filter(({ name }) => !recorded.has(name)).map(({ name }) => ({ server, name })),
  );
}

/** Deletes those of the groups `seen` that a `later` plan still does not know, and in which no server runs. */
export async function deleteLeftovers(session: Session, seen: readonly Leftover[], later: GroupPlan): Promise<void> {
  const status = await session.look();
  const inUse = status.servers.map(({ instance }) => instance?.autoScalingGroup);
  for (const { server, name } of leftoversOf(later, status)) {
    if (seen.some((it) => it.name === name) && !inUse.includes(name)) await deleteGroup(session, server, name);
  }
}

/** Whether the server is up, or coming up, on an instance that Terraform does not know. */
export function runsUnrecorded(server: ServerStatus, later: GroupPlan): boolean {
  const { instance } = server;
  if (!instance || server.health === "down") return false;
  const home = instance.autoScalingGroup;
  const isOurs = !home || server.autoScalingGroups.some(({ name }) => name === home);
  return isOurs && !later.recordedIdsOf(server.name).includes(home ?? instance.id);
}

/** Frees a destroy-first server's primary interface, without which no successor can launch. */
export async function removeUnrecorded(session: Session, seen: ServerStatus, later: GroupPlan): Promise<void> {
  const recorded = later.recordedIdsOf(seen.name);
  const instances = instancesOf(seen).filter((it) => !recorded.includes(it.autoScalingGroup ?? it.id));

  for (const { name } of seen.autoScalingGroups) {
    if (!recorded.includes(name)) await deleteGroup(session, seen.name, name);
  }
  for (const { id } of instances.filter((it) => !it.autoScalingGroup && !isLeaving(it))) {
    session.log(`${seen.name}: terminating ${id}, which an interrupted apply did not record`);
    await session.aws.ec2.send(new TerminateInstancesCommand({ InstanceIds: [id] }));
  }
  const ids = instances.map(({ id }) => id);
  const isHeld = [...seen.interfaces, ...seen.volumes].some(({ holder }) => holder && ids.includes(holder));
  if (isHeld) await awaitRelease(session, seen.name, ids);
}

async function deleteGroup(session: Session, server: string, name: string): Promise<void> {
  session.log(`${server}: deleting ${name}, which an interrupted apply did not record`);
  session.hasChanged = true;
  const command = new DeleteAutoScalingGroupCommand({ AutoScalingGroupName: name, ForceDelete: true });
  // Another roll may have been quicker.
  await session.aws.autoScaling.send(command).catch(ignoring(/^(ValidationError|ScalingActivityInProgress)/));
}
