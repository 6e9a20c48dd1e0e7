import type { Group } from "../group";
import { LIFECYCLE_KEYS } from "../lifecycle-keys";
import type { Problem } from "../problems";

export function* lifecycleRules({ spec, lifecycle }: Group): Iterable<Problem> {
  for (const [key, { suits, refusal }] of Object.entries(LIFECYCLE_KEYS)) {
    if (!suits.includes(lifecycle) && refusal?.isSet(spec)) yield { path: key.split("."), message: refusal.message };
  }
}
