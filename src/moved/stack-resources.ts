import { UserError } from "../errors";
import { type FoundMarker, labelIn, Owners } from "../terraform/owners";
import { Plan } from "../terraform/plan/plan";
import type { Resource } from "../terraform/plan/resource";
import { isRawState, State } from "../terraform/state";
import { OutdatedError } from "../terraform/upgrade";

export const HOW_TO_PULL = "Give --state the output of `terraform state pull`, run in cdktf.out/stacks/<stack>.";

/** A `ServerGroup` as a stack deployed it. */
export interface StackResources {
  readonly name: string;
  /** The label that one of its resources has in a module. */
  labelOf(resource: Resource): string;
  readonly resources: readonly Resource[];
}

/** The group of that name in a stack's raw state, or its only one. */
export function findGroup(state: unknown, wanted: string | undefined): StackResources {
  if (!isRawState(state)) throw new UserError(`This is not Terraform's raw state. ${HOW_TO_PULL}`);
  const plan = Plan.keeping(new State(state));
  const owners = new Owners(plan);
  const ofStack = owners.groups.filter(({ markerResource, prefix }) => !markerResource.module && prefix);
  const group = choose(ofStack, wanted);
  const name = group.marker.group;
  if (group.isOutdated) throw new OutdatedError([name]);
  const resources = plan.resources.filter((resource) => owners.of(resource)?.group === group);
  return { name, labelOf: (resource) => labelIn(group, resource), resources };
}

function choose(groups: readonly FoundMarker[], name: string | undefined): FoundMarker {
  const [group, another] = groups.filter(({ marker }) => name === undefined || marker.group === name);
  if (group && !another) return group;
  if (groups.length === 0) throw new UserError(`The state holds no ServerGroup of a stack. ${HOW_TO_PULL}`);
  const cause = group ? "The state holds several groups" : `The state holds no group named ${name}`;
  throw new UserError(`${cause}. Give --group one of: ${groups.map(({ marker }) => marker.group).join(", ")}.`);
}
