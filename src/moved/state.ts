import { z } from "zod";
import { UserError } from "../errors";
import { TAG } from "../protocol";

export const HOW_TO_PULL = "Give --state the output of `terraform state pull`, run in cdktf.out/stacks/<stack>.";

const stateSchema = z.object({
  version: z.literal(4),
  resources: z.array(
    z.object({
      module: z.string().optional(),
      mode: z.string(),
      type: z.string(),
      name: z.string(),
      instances: z.array(
        z.object({ deposed: z.string().optional(), attributes: z.record(z.string(), z.unknown()).default({}) }),
      ),
    }),
  ),
});

const markerSchema = z.object({ value: z.object({ group: z.string(), strategy: z.string() }) });

export type StateResource = z.output<typeof stateSchema>["resources"][number];

/** A `ServerGroup` as a stack deployed it. */
export interface DeployedGroup {
  readonly name: string;
  /** What its construct path puts before every label. */
  readonly prefix: string;
  /** Of other groups, such as `proxy_eu_` beside `proxy_`. */
  readonly longerPrefixes: readonly string[];
  /** Whatever starts with the prefix, which may include resources of the user's own. */
  readonly resources: readonly StateResource[];
}

/** The group of that name in a stack's raw state, or its only one. */
export function findGroup(state: unknown, name: string | undefined): DeployedGroup {
  const groups = groupsIn(state);
  const [group, another] = groups.filter((it) => name === undefined || it.name === name);
  if (group && !another) return group;
  if (groups.length === 0) throw new UserError(`The state holds no ServerGroup of a stack. ${HOW_TO_PULL}`);
  const cause = group ? "The state holds several groups" : `The state holds no group named ${name}`;
  throw new UserError(`${cause}. Give --group one of: ${groups.map((it) => it.name).join(", ")}.`);
}

function groupsIn(state: unknown): DeployedGroup[] {
  const { data } = stateSchema.safeParse(state);
  if (!data) throw new UserError(`This is not Terraform's raw state. ${HOW_TO_PULL}`);
  const resources = data.resources.filter((it) => it.mode === "managed" && !it.module && it.instances.length > 0);
  const markers = resources.flatMap(({ type, name, instances }) => {
    const marker = markerSchema.safeParse(instances[0]?.attributes.input).data;
    if (type !== "terraform_data" || !name.endsWith("_rollout") || !marker) return [];
    return [{ name: marker.value.group, prefix: name.slice(0, -"rollout".length) }];
  });
  return markers.map((marker) => ({
    ...marker,
    longerPrefixes: markers.map(({ prefix }) => prefix).filter(({ length }) => length > marker.prefix.length),
    resources: resources.filter((resource) => {
      const owner = groupTagOf(resource);
      return resource.name.startsWith(marker.prefix) && (owner ?? marker.name) === marker.name;
    }),
  }));
}

export function groupTagOf({ instances }: StateResource): string | undefined {
  return (instances[0]?.attributes.tags as Record<string, string> | null | undefined)?.[TAG.group];
}
