import type { Group } from "./group";
import { isMap, looseKey } from "./tidy";

/** What a spec may say, though it does not do what its author will expect. `typed` is the spec without defaults. */
export function notesOn({ targets }: Pick<Group, "targets">, typed: unknown): string[] {
  const drains =
    isMap(typed) && Object.entries(typed).some(([key, it]) => looseKey(key) === "drainseconds" && Number(it));
  if (!drains || targets.length > 0) return [];
  return [
    "drainSeconds has no effect without targets, since nothing turns clients away meanwhile. " +
      "To let connections end, wait in the stop script.",
  ];
}
