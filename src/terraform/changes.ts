// What a plan changes, by the names that the spec has for it.
import { isRecord } from "../collections";
import { differencesIn, keyOfArgument, LIVE_FILES } from "../protocol";
import type { GroupPlan } from "./group";
import type { Resource } from "./plan/resource";
import { textOf } from "./user-data";

/** The keys and files for which it replaces a server. */
export function launchChangesOf(group: GroupPlan, server: string): string[] {
  const launchers = [group.templateOf(server) ?? [], group.computeOf(server)].flat();
  return [...new Set(launchers.filter((it) => it.existsBefore && it.existsAfter).flatMap(changedKeysOf))];
}

function changedKeysOf(resource: Resource): string[] {
  const { before, after } = resource.json.change;
  // A replacement shows what AWS has filled in as a change too.
  const changed = resource.isReplaced
    ? resource.replacedBy.map((path) => path.split(".")[0] ?? "")
    : Object.keys(isRecord(after) ? after : {}).filter((name) => resource.changes(name) && !resource.isUnknown(name));
  const [old, wanted] = [before, after].map((it) => (isRecord(it) ? (it.user_data_base64 ?? it.user_data) : undefined));
  const inUserData =
    typeof old === "string" && typeof wanted === "string" && differencesIn(textOf(old), textOf(wanted));
  return [...changed.flatMap((name) => keyOfArgument(name) ?? []), ...(inUserData || [])];
}

/** By this resource, Terraform waits for the servers to accept files. */
export const isGate = ({ type }: Resource): boolean => type === "aws_cloudformation_stack";

/** The files that it changes on the running servers, such as `reload for /etc/haproxy/allow.list`. */
export function inPlaceChangesOf(group: GroupPlan): string[] {
  const record = group
    .resourcesOf(undefined)
    .find((it) => it.type === "terraform_data" && it.name.endsWith(LIVE_FILES));
  const { before, after } = record?.json.change ?? {};
  const [old, wanted] = [digestsIn(before), digestsIn(after)];
  const rows = old && wanted ? Object.keys({ ...old, ...wanted }) : [];
  const changed = rows.filter((row) => old?.[row] !== wanted?.[row]).map((row) => row.split(" "));
  const isUnfinished = group.resourcesOf(undefined).some((it) => isGate(it) && it.updates);
  // A targeted or failed apply has recorded the files, and only the gate is left to tell.
  if (changed.length === 0 && isUnfinished && !record?.isChanged && group.pending.length === 0)
    return ["the files of an apply that has not reached every server"];
  return [...new Map(changed.map(([path, , , action]) => [path, `${action} for ${path}`])).values()];
}

/** By the agent's row for each file. */
function digestsIn(record: unknown): Record<string, unknown> | undefined {
  const digests: unknown = isRecord(record) && Array.isArray(record.triggers_replace) && record.triggers_replace[1];
  return isRecord(digests) ? digests : undefined;
}
