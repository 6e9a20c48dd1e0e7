import type { Tag } from "@aws-sdk/client-ec2";
import type { Spec } from "../spec";
import { tags as tagsField } from "../spec/fields";
import { labelOf } from "../spec/labels";
import { isToken } from "../tokens";
import { type Fleet, type FoundServer, pinnableInterfaces, pinnableVolumes } from "./found";

type ServerSpec = Exclude<Spec["servers"], string[]>[string];
type Tags = Record<string, string>;

export interface Import {
  /** Inside the module. */
  readonly address: string;
  readonly id: string;
}

/** When a difference between the running server and the spec starts to matter. */
export type Moment = "first apply" | "first replacement" | "never";

export interface Note {
  readonly moment: Moment;
  readonly server: string;
  readonly text: string;
}

/** An adoption in the making. Each part of a server adds its keys, its imports and what it cannot carry over. */
export class Draft {
  readonly spec: Partial<Spec> = {};
  readonly imports: Import[] = [];
  readonly notes: Note[] = [];
  /** The instances stay in their Auto Scaling groups until Berth's own take over. */
  readonly takesOver: boolean;
  /** The tags that everything adopted has in common. */
  readonly sharedTags: Tags;
  private readonly overrides = new Map<FoundServer, ServerSpec>();

  constructor(readonly fleet: Fleet) {
    this.takesOver = fleet[0].autoScalingGroup !== undefined;
    const [first = {}, ...others] = fleet.flatMap(tagListsOf).map(carriable);
    const isShared = ([key, value]: [string, string]): boolean => others.every((tags) => tags[key] === value);
    this.sharedTags = Object.fromEntries(Object.entries(first).filter((tag) => tag[0] !== "Name" && isShared(tag)));
  }

  /** The server's own keys in the spec. */
  of(server: FoundServer): ServerSpec {
    if (!this.overrides.has(server)) this.overrides.set(server, {});
    return this.overrides.get(server) ?? {};
  }

  import(type: string, names: readonly string[], id: string | undefined, key = ""): void {
    this.imports.push({ address: `${type}.${labelOf(...names)}${key}`, id: id ?? "" });
  }

  note(moment: Moment, server: FoundServer, text: string): void {
    this.notes.push({ moment, server: server.name, text });
  }

  /** The tags of one resource that the group's do not cover. */
  ownTags(server: FoundServer, id: string | undefined, tags: readonly Tag[] = []): Tags | undefined {
    const kept = carriable(tags);
    for (const { Key = "" } of tags.filter(({ Key = "" }) => !Key.startsWith("aws:") && !Object.hasOwn(kept, Key))) {
      this.note("first apply", server, `The tag ${Key} of ${id} is removed: a spec cannot hold it.`);
    }
    const own = Object.entries(kept).filter(([key]) => !Object.hasOwn(this.sharedTags, key));
    return own.length > 0 ? Object.fromEntries(own) : undefined;
  }
}

/** The tags that pass through a spec and Terraform unchanged. */
function carriable(tags: readonly Tag[] = []): Tags {
  const fits = (key: string, value: string): boolean =>
    key !== "__proto__" && ![key, value].some(isToken) && tagsField.safeParse({ [key]: value }).success;
  const pairs = tags.map(({ Key = "", Value = "" }): [string, string] => [Key, Value]);
  return Object.fromEntries(pairs.filter((pair) => fits(...pair)).sort());
}

function tagListsOf(server: FoundServer): (readonly Tag[] | undefined)[] {
  return [
    server.instance.Tags,
    server.root?.Tags,
    ...pinnableInterfaces(server).flatMap(({ eni, addresses }) => [eni.TagSet, ...addresses.map(({ Tags }) => Tags)]),
    ...pinnableVolumes(server).map(({ volume }) => volume.Tags),
  ];
}

/** The value that most of the items have, compared as JSON. The earliest wins a tie. */
export function commonest<Value>(values: readonly Value[]): Value {
  const countOf = (value: Value): number => values.filter((other) => isSame(value, other)).length;
  return values.reduce((best, value) => (countOf(value) > countOf(best) ? value : best));
}

export function isSame(left: unknown, right: unknown): boolean {
  return JSON.stringify(left) === JSON.stringify(right);
}
