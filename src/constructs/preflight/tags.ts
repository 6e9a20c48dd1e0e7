import { DataAwsDefaultTags } from "@cdktf/provider-aws/lib/data-aws-default-tags";
import { call, hcl, merge, text, type Value } from "../../hcl";
import { MAX_TAGS } from "../../protocol";
import { type TagRoom, tagRoomsOf } from "../../spec";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";

/** The local with the keys of the tags that every resource gets. A stack adds those that the app puts on one. */
export const TAG_KEYS = "tag_keys";

/** Tags that the agent or a command cannot write would fail a roll half-way, so their places are kept free. */
export function addTagLimit(context: Context): void {
  const shared = addSharedKeys(context);
  const { group } = context;
  const precondition = fullestOf(group.servers.flatMap((server) => tagRoomsOf(group, server))).map(
    ({ of, ownKeys, room }) => {
      const others = ownKeys.filter((key) => key !== "Name");
      const count = call("length", others.length > 0 ? call("setunion", shared, others) : shared);
      const cause = `AWS allows ${MAX_TAGS} tags, and Berth needs ${MAX_TAGS - room} on the ${of}`;
      return {
        condition: hcl`${count} <= ${room}`,
        errorMessage: text`${cause}. It would get ${count} more, with Name and the provider's default_tags. Use at most ${room}.`,
      };
    },
  );
  const comment = "Refuses a plan whose tags leave no room for those that attach-eni and the commands write.";
  context.main.in("preflight.tf").add(TerraformData, "tag_limit", {}, { comment, lifecycle: { precondition } });
}

function addSharedKeys(context: Context): Value {
  const build = context.main.in("preflight.tf");
  const defaults = build.add(DataAwsDefaultTags, "current", {}).get("tags");
  return build.local(TAG_KEYS, call("keys", merge(defaults, context.usersTags, { Name: "" })));
}

/** Of resources with the same keys, only the one with the least room needs a check. */
function fullestOf(rooms: readonly TagRoom[]): TagRoom[] {
  const roomiestFirst = rooms.toReversed().sort((left, right) => right.room - left.room);
  return [...new Map(roomiestFirst.map((it) => [JSON.stringify(it.ownKeys), it])).values()];
}
