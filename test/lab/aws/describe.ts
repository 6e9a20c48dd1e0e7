/** What the Describe calls share: look-up by id, filters and tags. */
import type { Params, Tags } from "../world";
import { list, refuse } from "./wire";

/** The filters that a kind of resource has, besides those on tags. */
export type Filters<T> = Record<string, (item: T) => unknown>;

const NOT_FOUND: Record<string, string> = {
  i: "InvalidInstanceID.NotFound",
  eni: "InvalidNetworkInterfaceID.NotFound",
  vol: "InvalidVolume.NotFound",
  snap: "InvalidSnapshot.NotFound",
  eipalloc: "InvalidAllocationID.NotFound",
  ami: "InvalidAMIID.NotFound",
  lt: "InvalidLaunchTemplateId.NotFound",
};

/** [EC2 errors] */
export function find<T>(items: Map<string, T>, id: string | undefined): T {
  if (!id) refuse("MissingParameter", "The request must contain the id of the resource");
  return items.get(id) ?? refuse(NOT_FOUND[id.split("-")[0]!] ?? "InvalidID", `The ID '${id}' does not exist`);
}

export function select<T extends { tags: Tags }>(
  items: Map<string, T>,
  ids: string[] | undefined,
  wanted: Params[] | undefined,
  filters: Filters<T>,
): T[] {
  return filter(ids ? ids.map((id) => find(items, id)) : [...items.values()], wanted, filters);
}

/** Filters are ANDed, their values ORed, and `*` and `?` are wildcards. [EC2 guide, Using_Filtering] */
export function filter<T extends { tags: Tags }>(items: T[], wanted: Params[] | undefined, filters: Filters<T>): T[] {
  const all: Filters<T> = {
    "tag-key": ({ tags }) => Object.keys(tags),
    "tag-value": ({ tags }) => Object.values(tags),
    ...filters,
  };
  return list(wanted).reduce<T[]>((kept, { Name, Value, Values }) => {
    const read = Name.startsWith("tag:") ? (item: T) => item.tags[Name.slice(4)] : all[Name];
    if (!read) refuse("InvalidParameterValue", `The filter '${Name}' is invalid, or the lab lacks it`);
    const patterns = list<string>(Value ?? Values).map(wildcard);
    const matches = (value: unknown) => value !== undefined && patterns.some((pattern) => pattern.test(String(value)));
    return kept.filter((item) => [read(item)].flat().some(matches));
  }, items);
}

function wildcard(text: string): RegExp {
  const literal = text.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll("*", ".*").replaceAll("?", ".")}$`, "s");
}

export function tagSet(tags: Tags): Params[] | undefined {
  const entries = Object.entries(tags);
  return entries.length ? entries.map(([key, value]) => ({ key, value })) : undefined;
}

/** [EC2 guide, Using_Tags: "Tag restrictions"] */
export function readTags(tags: Params[] | undefined): Tags {
  for (const { Key, Value = "" } of list(tags)) {
    if (Key.startsWith("aws:")) refuse("InvalidParameterValue", "Tag keys starting with 'aws:' are reserved");
    if ([...Key].length > 128 || [...Value].length > 256) refuse("InvalidParameterValue", `Tag '${Key}' is too long`);
  }
  return withinLimit(Object.fromEntries(list(tags).map(({ Key, Value = "" }) => [Key, Value])));
}

/** A resource takes 50 tags, besides AWS's own. [EC2 guide, Using_Tags; Auto Scaling guide, "Tag naming and usage restrictions"] */
export function withinLimit(tags: Tags, code = "TagLimitExceeded"): Tags {
  const count = Object.keys(tags).filter((key) => !key.startsWith("aws:")).length;
  return count <= 50 ? tags : refuse(code, "The maximum number of tags for a resource has been reached");
}

/** The tags that a creating call gives to one type of resource. */
export function tagsFor(type: string, params: Params): Tags {
  return readTags(list(params.TagSpecification).flatMap((spec) => (spec.ResourceType === type ? list(spec.Tag) : [])));
}
