import { cached, indexBy } from "../../collections";
import { TAG } from "../../protocol";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { isNamed, isNamedAfter, labelIn, type FoundMarker, markedGroupsIn, type Owner } from "./found-marker";
import { UnlistedOwners } from "./unlisted";

export { labelIn, type FoundMarker, type Owner } from "./found-marker";

/** Which group, and which of its servers, each resource of a plan belongs to. */
export class Owners {
  private readonly byModule: Map<string, FoundMarker[]>;
  private readonly found = new Map<Resource, Owner | undefined>();
  private readonly unlisted: UnlistedOwners;

  /** A plan that is too narrow to hold the markers takes the `groups` of a wider one. */
  constructor(
    plan: Plan,
    readonly groups: readonly FoundMarker[] = markedGroupsIn(plan),
  ) {
    const innermostFirst = groups.toSorted((a, b) => b.prefix.length - a.prefix.length);
    this.byModule = indexBy(innermostFirst, ({ markerResource }) => [markerResource.module]);
    this.unlisted = new UnlistedOwners(plan);
  }

  of(resource: Resource): Owner | undefined {
    if (this.groups.length === 0) return undefined;
    return cached(this.found, resource, () => {
      const nearby = (this.byModule.get(resource.module) ?? []).filter(
        (group) => resource.name.startsWith(group.prefix) || isNamedAfter(group, resource),
      );
      return listedOwner(resource, nearby) ?? this.unlistedOwner(resource, nearby);
    });
  }

  private unlistedOwner(resource: Resource, nearby: readonly FoundMarker[]): Owner | undefined {
    const name = resource.tag(TAG.group);
    const sure = nearby.find((group) => group.fillsModule || isNamed(group, name));
    if (sure) return { group: sure, server: resource.tag(TAG.server) ?? this.unlisted.serverIn(sure, resource) };
    if (name !== undefined) return undefined;

    // A halted apply may have updated the marker, and not yet destroyed what that no longer lists.
    const mayOwn = nearby.filter(({ marker }) => !marker.owners || !resource.existsAfter);
    return this.unlisted.ownerAmong(mayOwn, resource);
  }
}

/** What the plan destroys is listed only in a marker's old value. */
function listedOwner(resource: Resource, groups: readonly FoundMarker[]): Owner | undefined {
  for (const moment of ["marker", "deployed"] as const) {
    for (const group of groups) {
      if (group.markerResource.address === resource.address) return { group };
      const address = `${resource.type}.${labelIn(group, resource)}`;
      const owners = group[moment]?.owners;
      if (owners?.has(address)) return { group, server: owners.get(address) };
    }
  }
  return undefined;
}
