import type { Group } from "../group";
import type { Problem } from "../problems";

const NEEDS_OVERLAP = "This needs autoscaling mode without a pinned eth0. Remove it, or change the mode.";

/** Of the keys that depend on whether a successor can boot beside its predecessor. */
export function* recoveryRules({ spec, volumes, createsFirst }: Group): Iterable<Problem> {
  const problem = (key: string, message: string): Problem => ({ path: [key], message });

  for (const key of ["standby", "hardFence", "fallbackInstanceTypes"] as const) {
    if (spec[key] && !createsFirst) yield problem(key, NEEDS_OVERLAP);
  }
  if (spec.rollout.turns && createsFirst) {
    yield { path: ["rollout", "turns"], message: "One plain apply already rolls this group. Remove this." };
  }
  if (spec.standby && spec.spot) {
    yield problem("standby", "AWS keeps no warm pool of Spot instances. Remove this or spot.");
  }
  if (spec.hardFence && volumes.length === 0) {
    yield problem("hardFence", "Only a volume waits for a hung instance, and this group has none. Remove this.");
  }
  const types = [spec.instanceType, ...(spec.fallbackInstanceTypes ?? [])];
  for (const [index, type] of types.entries()) {
    if (types.indexOf(type) === index) continue;
    yield { path: ["fallbackInstanceTypes", index - 1], message: `${type} is named twice. Remove this one.` };
  }
}
