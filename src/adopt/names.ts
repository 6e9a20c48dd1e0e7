import { tagsOf } from "../aws/listing";
import { UserError } from "../errors";
import { labelOf } from "../spec/labels";
import type { Fleet, FoundInstance } from "./found";

/** As much of a text as the spec allows in a name. */
export function slugOf(text: string, length = 32): string {
  return text
    .replace(/[^\w-]+/g, "-")
    .replace(/^[_-]+/, "")
    .slice(0, length)
    .replace(/-+$/, "");
}

/** A server has the name that it was given, else its `Name` tag without the group's name, else its instance's id. */
export function nameServers(
  instances: readonly FoundInstance[],
  group: string,
  given: ReadonlyMap<string, string | undefined>,
): Fleet {
  const wishOf = ({ id, instance }: FoundInstance): string => {
    const tag = tagsOf(instance.Tags).Name ?? "";
    const own = tag.toLowerCase().startsWith(`${group.toLowerCase()}-`) ? tag.slice(group.length) : tag;
    return given.get(id) ?? (instances.length === 1 && tag === group ? "a" : slugOf(own));
  };
  const keyOf = (name: string): string => labelOf(name).toLowerCase();
  const isShared = (name: string, names: readonly string[]): boolean =>
    names.filter((other) => keyOf(other) === keyOf(name)).length > 1;

  const wishes = instances.map(wishOf);
  const servers = instances.map((found) => {
    const wish = wishOf(found);
    return { ...found, name: given.get(found.id) ?? (wish && !isShared(wish, wishes) ? wish : found.id) };
  });
  const names = servers.map(({ name }) => name);
  const shared = names.find((name) => isShared(name, names));
  if (shared) throw new UserError(`Two servers would be named like ${shared}. Give each its own name.`);
  const [first, ...others] = servers.sort((left, right) => (left.name < right.name ? -1 : 1));
  if (!first) throw new Error("No instance was selected, though the selection was checked.");
  return [first, ...others];
}
