import { isRecord } from "../../collections";
import { MARKER, type Marker, prefixOfName, PROTECTED_SINCE, readMarker } from "../../protocol";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";

/** A group as its marker describes it. */
export interface FoundMarker {
  readonly markerResource: Resource;
  /** In a CDKTF stack, every label starts with the path of the group's construct. */
  readonly prefix: string;
  /** Nothing else is in its module, unlike in a stack or a root module. */
  readonly fillsModule: boolean;
  /** As it will be. Of a group that the plan removes, as it was. */
  readonly marker: Marker;
  /** The plan says what the group will be. */
  readonly isConfigured: boolean;
  /** The marker before the plan. */
  readonly deployed?: Marker;
  /** Its module or its state is too old for this release, which shows in a marker that lists no resources. */
  readonly isOutdated: boolean;
}

export interface Owner {
  readonly group: FoundMarker;
  /** Missing for what the servers share. */
  readonly server?: string;
}

export function markedGroupsIn(plan: Plan): FoundMarker[] {
  return plan.ofType(MARKER.type).flatMap((markerResource) => {
    const { name, module, json } = markerResource;
    if (!name.endsWith(MARKER.label)) return [];
    const [deployed, configured] = [json.change.before, json.change.after].map((values) =>
      isRecord(values) ? readMarker(values.input) : undefined,
    );
    const marker = configured ?? deployed;
    if (!marker) return [];
    const prefix = name.slice(0, -MARKER.label.length);
    const fillsModule = module !== "" && prefix === "";
    const isOutdated = [marker, deployed].some((it) => it && !it.owners);
    return [
      { markerResource, prefix, fillsModule, marker, isConfigured: configured !== undefined, deployed, isOutdated },
    ];
  });
}

/** The label that the resource would have in the group's module. */
export function labelIn(group: FoundMarker, resource: Resource): string {
  return isNamedAfter(group, resource) ? PROTECTED_SINCE : resource.name.slice(group.prefix.length);
}

/** Whether it is the resource that a stack labels by the group's name, and not by its prefix. */
export function isNamedAfter({ marker, deployed = marker }: FoundMarker, { name }: Resource): boolean {
  if (!name.endsWith(PROTECTED_SINCE)) return false;
  return [marker, deployed].some(({ group }) => name === prefixOfName(group) + PROTECTED_SINCE);
}

/** Whether a tag names the group. While a plan renames it, its resources have either name. */
export function isNamed({ marker, deployed }: FoundMarker, name: string | undefined): boolean {
  return name !== undefined && (name === marker.group || name === deployed?.group);
}
