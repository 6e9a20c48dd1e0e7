import type { Params, Tags, World } from "../world";
import type { Actions } from "./cloud";
import { filter, find, readTags, withinLimit } from "./describe";
import { list } from "./wire";

type Tagged = Map<string, { id: string; tags: Tags }>;

/** By the prefix of their ids. */
const kinds = (world: World): Record<string, [type: string, Tagged]> => ({
  i: ["instance", world.instances],
  eni: ["network-interface", world.interfaces],
  vol: ["volume", world.volumes],
  snap: ["snapshot", world.snapshots],
  eipalloc: ["elastic-ip", world.addresses],
  ami: ["image", world.images],
  lt: ["launch-template", world.templates],
});

const kindOf = (world: World, id: string) => kinds(world)[id.split("-")[0]!];

const editTags =
  (edit: (tags: Tags, given: Params[]) => void): Actions[string] =>
  ({ ResourceId, Tag }, { world, forward }) => {
    const ids = list<string>(ResourceId);
    if (!ids.some((id) => kindOf(world, id))) return forward();
    const resources = ids.map((id) => find(kindOf(world, id)?.[1] ?? new Map(), id));
    // A 51st tag fails the whole call. [aws-emulator-evaluation-suite, keypair_create_tags_past_fifty_tags_rejected]
    for (const draft of resources.map(({ tags }) => ({ ...tags }))) {
      edit(draft, list(Tag));
      withinLimit(draft);
    }
    for (const { tags } of resources) edit(tags, list(Tag));
    return { return: true };
  };

export const tagActions: Actions = {
  CreateTags: editTags((tags, given) => Object.assign(tags, readTags(given))),

  // With a value, a tag goes only if it has that value. [EC2 API, DeleteTags]
  DeleteTags: editTags((tags, given) => {
    for (const { Key, Value } of given) if (Value === undefined || tags[Key] === Value) delete tags[Key];
  }),

  DescribeTags({ Filter }, { world, forward }) {
    const ids = list<string>(list(Filter).find(({ Name }) => Name === "resource-id")?.Value);
    if (ids.length && !ids.some((id) => kindOf(world, id))) return forward();
    const rows = Object.values(kinds(world)).flatMap(([resourceType, items]) =>
      [...items.values()].flatMap(({ id, tags }) =>
        Object.entries(tags).map(([key, value]) => ({
          row: { resourceId: id, resourceType, key, value },
          tags: { [key]: value },
        })),
      ),
    );
    const found = filter(rows, Filter, {
      "resource-id": ({ row }) => row.resourceId,
      "resource-type": ({ row }) => row.resourceType,
      key: ({ row }) => row.key,
      value: ({ row }) => row.value,
    });
    return { tagSet: found.map(({ row }) => row) };
  },
};
