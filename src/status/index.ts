import type { Aws } from "../aws";
import { changesSettings, type GroupPlan, inPlaceChangesOf, launchChangesOf } from "../terraform";
import { requireSameAccount } from "./account";
import { assess, assessDeployment } from "./assess";
import { outdatedIn, ownedBy, requireOwnId } from "./deployments";
import { readInventory } from "./inventory";
import type { GroupStatus, InstanceStatus, ServerStatus } from "./model";
import { type Names, readTagged, type Tagged } from "./tagged";
import { addVanished, vanishedIn, withVanished } from "./vanished";

export { SAME_ACCOUNT } from "./account";
export { instancesOf, isLeaving } from "./assess";
export { answerIn, failureIn, lastStartIn, readConsole, uncleanShutdownIn } from "./console";
export { explainFailure, failureLinesOf } from "./failures";
export { isPassing } from "./health";
export type * from "./model";
export { hasFailed, launchFailuresOf, wordsFor } from "./notes";
export { align, formatGroup, formatGroups } from "./table";
export { withSnapshots } from "./volumes";

export interface RegionStatus {
  /** One for each deployment. */
  readonly groups: readonly GroupStatus[];
  /** The names of the groups that need the upgrade step. Of these, `groups` has only a part or nothing. */
  readonly outdated: readonly string[];
}

/** From AWS alone: needs neither Terraform nor its state. */
export async function readStatus(aws: Aws, names: Names, launchTimeoutSeconds = 900): Promise<RegionStatus> {
  const tagged = await readTagged(aws, names);
  const now = Date.now();
  const found = assess(await readInventory(aws, tagged, now), { now, launchTimeoutSeconds });
  return { groups: await addVanished(aws, names, tagged, found), outdated: outdatedIn(tagged) };
}

/** Only what has the id of the group's `deployment`: all of it, or one server. */
export async function readOwnStatus(
  aws: Aws,
  planned: GroupPlan,
  deployment: string | undefined,
  server?: string,
): Promise<GroupStatus> {
  const tagged = await readTagged(aws, { group: planned.deployedName, server });
  return assessOwn(aws, planned, ownedBy(deployment, tagged), server);
}

/** From AWS and a plan, which also knows of changes that nobody has begun to apply. */
export async function readPlannedStatus(aws: Aws, planned: GroupPlan): Promise<GroupStatus> {
  planned.requireUpgraded();
  const tagged = await readTagged(aws, { group: planned.deployedName });
  await requireSameAccount(aws, planned, tagged);
  requireOwnId(planned, tagged);
  const status = await assessOwn(aws, planned, ownedBy(planned.deploymentId, tagged));
  const revise = (it: ServerStatus): ServerStatus => {
    const awaitsTurn = planned.awaitsTurn(it.name) || undefined;
    const staleFor = [...new Set([...it.staleFor, ...launchChangesOf(planned, it.name)])];
    return awaitsTurn || isStale(it, planned)
      ? { ...it, revision: "stale", staleFor, awaitsTurn }
      : { ...it, revision: "current", staleFor: [] };
  };
  return { ...status, servers: status.servers.map(revise), inPlace: inPlaceChangesOf(planned) };
}

async function assessOwn(aws: Aws, planned: GroupPlan, own: Tagged, only?: string): Promise<GroupStatus> {
  const { deployedName: name, launchTimeoutSeconds } = planned;
  const now = Date.now();
  const found = assessDeployment(await readInventory(aws, own, now), { now, launchTimeoutSeconds });
  const vanished = vanishedIn(planned).filter((server) => server === (only ?? server));
  return withVanished({ ...found, name }, vanished);
}

function isStale({ name, instance, revision }: ServerStatus, planned: GroupPlan): boolean {
  if (planned.pendingOf(name).length > 0) return true;
  const template = planned.templateOf(name);
  if (!template || !changesSettings(template) || !instance) return revision === "stale";
  // AWS compared the instance with a version that is about to be superseded, perhaps by the old values.
  if (!runsPlannedRevision(planned, name, instance)) return true;
  // A stack may override these two, which the revision does not see.
  const image_id = template.willBe("image_id") ?? instance.image;
  const instance_type = template.willBe("instance_type") ?? instance.type;
  return (String(image_id).startsWith("ami-") && image_id !== instance.image) || instance_type !== instance.type;
}

/** The name of an Auto Scaling group starts with its revision, which is a hash of every launch input. */
function runsPlannedRevision(planned: GroupPlan, server: string, { autoScalingGroup }: InstanceStatus): boolean {
  const kept = planned.computeOf(server).find(({ isDeposed }) => !isDeposed);
  return (autoScalingGroup ?? "").startsWith(kept?.willBe("name_prefix") ?? "");
}
