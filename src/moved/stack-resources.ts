import { UserError } from "../errors";
import { TAG } from "../protocol";
import { type FoundMarker, labelIn, Owners } from "../terraform/owners";
import { Plan } from "../terraform/plan/plan";
import type { Resource } from "../terraform/plan/resource";
import { isRawState, State } from "../terraform/state";

export const HOW_TO_PULL = "Give --state the output of `terraform state pull`, run in cdktf.out/stacks/<stack>.";

/** A `ServerGroup` as a stack deployed it. */
export interface StackResources {
  readonly name: string;
  /** The label that one of its resources has in a module. */
  labelOf(resource: Resource): string;
  /** Every object that may be the group's. */
  readonly resources: readonly Resource[];
  /** Those of them that neither the marker nor a tag assigns to it, and that may be the user's own. */
  readonly doubtful: ReadonlySet<Resource>;
}

/** The group of that name in a stack's raw state, or its only one. */
export function findGroup(state: unknown, name: string | undefined): StackResources {
  if (!isRawState(state)) throw new UserError(`This is not Terraform's raw state. ${HOW_TO_PULL}`);
  const plan = Plan.keeping(new State(state));
  const owners = new Owners(plan);
  const ofStack = owners.groups.filter(({ markerResource, prefix }) => !markerResource.module && prefix);
  const group = choose(ofStack, name);
  const { marker, prefix } = group;

  const resources = plan.resources.filter((resource) => {
    const owner = owners.of(resource);
    if (owner || marker.owners) return owner?.group === group;
    return !resource.module && resource.name.startsWith(prefix) && !resource.tag(TAG.group);
  });
  const doubtful = new Set(marker.owners ? [] : resources.filter((resource) => !resource.tag(TAG.group)));
  return { name: marker.group, labelOf: (resource) => labelIn(group, resource), resources, doubtful };
}

function choose(groups: readonly FoundMarker[], name: string | undefined): FoundMarker {
  const [group, another] = groups.filter(({ marker }) => name === undefined || marker.group === name);
  if (group && !another) return group;
  if (groups.length === 0) throw new UserError(`The state holds no ServerGroup of a stack. ${HOW_TO_PULL}`);
  const cause = group ? "The state holds several groups" : `The state holds no group named ${name}`;
  throw new UserError(`${cause}. Give --group one of: ${groups.map(({ marker }) => marker.group).join(", ")}.`);
}
