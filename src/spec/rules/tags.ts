import { MAX_TAGS } from "../../protocol";
import type { Group } from "../group";
import { type Problem, show } from "../problems";
import { tagRoomsOf } from "../tag-room";
import { pathOf } from "./rule";

/** The plan counts again, with the tags of the module's caller and of the provider. */
export function* tagRules(group: Group): Iterable<Problem> {
  const shared = Object.keys(group.spec.tags);
  const keys = [...shared, ...group.running.flatMap(({ tags }) => Object.keys(tags ?? {}))];
  const hiding = group.lifecycle === "instance" && group.spec.stepDown && keys.find((key) => /[ /]/.test(key));
  if (hiding) {
    const cause = `In instance mode this is asked for by a tag, and EC2 shows an instance none beside the key ${show(hiding)}.`;
    yield { path: ["stepDown"], message: `${cause} Rename that key, without spaces and slashes.` };
  }
  for (const server of group.servers) {
    const [fullest] = tagRoomsOf(group, server)
      .map((it) => ({ ...it, excess: new Set([...shared, ...it.ownKeys]).size - it.room }))
      .sort((left, right) => right.excess - left.excess);
    if (!fullest || fullest.excess <= 0) continue;
    const { of, room, ownKeys, excess } = fullest;
    const cause = `AWS allows ${MAX_TAGS} tags, and Berth needs ${MAX_TAGS - room} and a Name on the ${of}.`;
    return yield { path: ownKeys.length > 1 ? pathOf(server) : ["tags"], message: `${cause} Remove ${excess}.` };
  }
}
