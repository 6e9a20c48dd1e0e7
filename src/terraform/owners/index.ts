import { cached, indexBy } from "../../collections";
import { TAG } from "../../protocol";
import { labelOf } from "../../spec/labels";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { isNamed, isNamedAfter, labelIn, type FoundMarker, markedGroupsIn, type Owner } from "./found-marker";

export { labelIn, type FoundMarker, type Owner } from "./found-marker";

/** What a server has that takes no tags. */
const UNTAGGED =
  /^(terraform_data|time_sleep|aws_(ec2_tag|autoscaling_group_tag|route|route53_record|eip_association|(volume|network_interface|lb_target_group)_attachment))$/;

/** Which group, and which of its servers, each resource of a plan belongs to. */
export class Owners {
  private readonly byModule: Map<string, FoundMarker[]>;
  private readonly found = new Map<Resource, Owner | undefined>();
  private readonly servers = new Map<FoundMarker, string[]>();

  /** A plan that is too narrow to hold the markers takes the `groups` of a wider one. */
  constructor(
    private readonly plan: Plan,
    readonly groups: readonly FoundMarker[] = markedGroupsIn(plan),
  ) {
    const innermostFirst = groups.toSorted((a, b) => b.prefix.length - a.prefix.length);
    this.byModule = indexBy(innermostFirst, ({ markerResource }) => [markerResource.module]);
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

  /** No marker lists what the user has added to a module, or what a halted apply has yet to destroy. */
  private unlistedOwner(resource: Resource, nearby: readonly FoundMarker[]): Owner | undefined {
    const group = nearby.find((it) => it.fillsModule || isNamed(it, resource.tag(TAG.group)));
    if (group) return { group, server: resource.tag(TAG.server) ?? this.serverNamedBy(resource, group) };
    if (resource.existsAfter || !UNTAGGED.test(resource.type)) return undefined;
    return nearby.map((it) => ({ group: it, server: this.serverNamedBy(resource, it) })).find(({ server }) => server);
  }

  /** The server whose label starts the resource's. */
  private serverNamedBy(resource: Resource, group: FoundMarker): string | undefined {
    return this.serversOf(group).find((server) => `${labelIn(group, resource)}_`.startsWith(`${labelOf(server)}_`));
  }

  /** The longest name first. Those that are retired or half removed are known by their tags. */
  private serversOf(group: FoundMarker): string[] {
    return cached(this.servers, group, () => {
      const tagged = this.plan.resources
        .filter((it) => it.module === group.markerResource.module && isNamed(group, it.tag(TAG.group)))
        .flatMap((it) => it.tag(TAG.server) ?? []);
      return [...new Set([...tagged, ...group.marker.servers])].sort((a, b) => b.length - a.length);
    });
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
