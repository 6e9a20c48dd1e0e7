// A thing belongs to the deployment whose id is in its tags. Its name, its VPC and what it is attached to prove nothing.
import { type Tags, tagsOf } from "../aws";
import { UserError } from "../errors";
import { TAG } from "../protocol";
import type { GroupPlan } from "../terraform";
import { OutdatedError } from "../terraform/upgrade";
import type { Tagged } from "./tagged";

/** A part of a server that is in use, and so must have a deployment's id. */
interface LivePart {
  /** Its own id, and for an instance also the name of its Auto Scaling group. */
  readonly ids: readonly (string | undefined)[];
  readonly tags: Tags;
}

/** What one deployment owns. One that has no id yet owns nothing. */
export function ownedBy(deployment: string | undefined, all: Tagged): Tagged {
  const isOwn = (tags: Parameters<typeof tagsOf>[0]): boolean =>
    !!deployment && tagsOf(tags)[TAG.deployment] === deployment;
  return {
    interfaces: all.interfaces.filter(({ TagSet }) => isOwn(TagSet)),
    volumes: all.volumes.filter(({ Tags }) => isOwn(Tags)),
    instances: all.instances.filter(({ Tags }) => isOwn(Tags)),
    groups: all.groups.filter(({ Tags }) => isOwn(Tags)),
  };
}

/** The ids of the deployments that have a server. */
export function deploymentsIn(all: Tagged): string[] {
  return [...new Set(livePartsOf(all).flatMap(({ tags }) => tags[TAG.deployment] ?? []))];
}

/** The names of the groups that have a server without an id. */
export function outdatedIn(all: Tagged): string[] {
  const names = livePartsOf(all).flatMap(({ tags }) => (tags[TAG.deployment] ? [] : (tags[TAG.group] ?? [])));
  return [...new Set(names)].sort();
}

/** Refuses a state whose servers lack its id. They would seem to be missing, and be replaced whatever the budget. */
export function requireOwnId(planned: GroupPlan, all: Tagged): void {
  const recorded = new Set(planned.resources.flatMap((resource) => resource.before("id")));
  const strays = livePartsOf(all).filter(
    ({ ids, tags }) =>
      ids.some((id) => id && recorded.has(id)) &&
      (!tags[TAG.deployment] || tags[TAG.deployment] !== planned.deploymentId),
  );
  if (strays.some(({ tags }) => !tags[TAG.deployment])) throw new OutdatedError([planned.deployedName]);
  const [stray] = strays;
  if (!stray) return;
  throw new UserError(
    `${stray.ids[0]} is in the state of ${planned.deployedName}, but is tagged for the deployment ` +
      `${stray.tags[TAG.deployment]}, which is not. Restore the state that has that id in terraform_data.deployment.`,
  );
}

function livePartsOf({ interfaces, instances, groups }: Tagged): LivePart[] {
  const pinned = interfaces
    .map((eni) => ({ ids: [eni.NetworkInterfaceId], tags: tagsOf(eni.TagSet) }))
    .filter(({ tags }) => tags[TAG.interface]);
  const staying = instances
    .filter(({ State }) => State?.Name !== "terminated" && State?.Name !== "shutting-down")
    .map(({ InstanceId, Tags }) => ({ ids: [InstanceId, tagsOf(Tags)[TAG.autoScalingGroup]], tags: tagsOf(Tags) }));
  const launchers = groups.map((group) => ({ ids: [group.AutoScalingGroupName], tags: tagsOf(group.Tags) }));
  return [...pinned, ...staying, ...launchers].filter(({ tags }) => tags[TAG.server]);
}
