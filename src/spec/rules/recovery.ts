import type { Group } from "../group";
import type { Problem } from "../problems";

/** Of the keys that bring a lost server back sooner. */
export function* recoveryRules({ spec, volumes }: Group): Iterable<Problem> {
  const problem = (key: string, message: string): Problem => ({ path: [key], message });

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
