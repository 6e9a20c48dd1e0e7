import type { Lifecycle } from "../protocol";
import type { FullSpec } from "./schema";

// How a launch spends its timeout. The shares are those of templates/agent/takeover.sh.

/** A successor that overlaps its predecessor drains it, out of its own launch timeout. */
export function drainOfLaunch({ targets, drainSeconds }: FullSpec, lifecycle: Lifecycle): number {
  return lifecycle === "handover" && Object.keys(targets).length > 0 ? drainSeconds : 0;
}

/** What booting, draining and staying healthy must together take less than. */
export function usableSeconds(launchTimeoutSeconds: number, lifecycle: Lifecycle): number {
  const deadline = Math.floor((launchTimeoutSeconds * 19) / 20);
  const keptForTakeover = lifecycle === "handover" ? Math.floor(launchTimeoutSeconds / 10) : 0;
  return deadline - keptForTakeover;
}

/** A short launch timeout was chosen for booting and draining, and most of it stays for those. */
export function defaultMinHealthySeconds(spec: FullSpec, lifecycle: Lifecycle): number {
  const drain = drainOfLaunch(spec, lifecycle);
  const timeout = spec.rollout.launchTimeoutSeconds;
  const spare = usableSeconds(timeout, lifecycle) - drain;
  return Math.max(0, Math.floor(Math.min(30, (timeout - drain) / 5, spare / 4)));
}
