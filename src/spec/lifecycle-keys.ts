import type { Lifecycle } from "../protocol";
import type { FullSpec } from "./schema";

interface LifecycleKey {
  readonly suits: readonly Lifecycle[];
  /** How the other lifecycles refuse the key. Without this they accept it, and it has no effect. */
  readonly refusal?: { readonly isSet: (spec: FullSpec) => unknown; readonly message: string };
}

const refusedOutside = (suits: Lifecycle[], isSet: (spec: FullSpec) => unknown, message: string): LifecycleKey => ({
  suits,
  refusal: { isSet, message },
});

const NEEDS_HANDOVER =
  "This needs autoscaling mode without a pinned eth0, where two instances can overlap. Remove it, or change the mode.";

/** Which spec key suits which lifecycle. Any other key suits all three. The spec's reference prints this table. */
export const LIFECYCLE_KEYS: Readonly<Record<string, LifecycleKey>> = {
  bootInterface: refusedOutside(
    ["handover"],
    ({ bootInterface }) => bootInterface.publicIp !== undefined || bootInterface.subnetIds,
    "With a pinned eth0 there is no boot interface. Remove this key.",
  ),
  fallbackInstanceTypes: refusedOutside(["handover"], (spec) => spec.fallbackInstanceTypes, NEEDS_HANDOVER),
  hardFence: refusedOutside(["handover"], (spec) => spec.hardFence, NEEDS_HANDOVER),
  "rollout.rollback": refusedOutside(["handover"], (spec) => spec.rollout.rollback, NEEDS_HANDOVER),
  standby: refusedOutside(["handover"], (spec) => spec.standby, NEEDS_HANDOVER),
  takeOverFrom: refusedOutside(["handover"], (spec) => spec.takeOverFrom, NEEDS_HANDOVER),
  "rollout.keepFailedSeconds": { suits: ["handover", "pinned-eth0"] },
  "rootVolume.deviceName": { suits: ["handover", "pinned-eth0"] },
  adoptedImageGone: refusedOutside(
    ["instance"],
    (spec) => spec.adoptedImageGone,
    "Only instance mode imports instances. Remove this, and name an image that exists.",
  ),
  recovery: refusedOutside(
    ["instance"],
    (spec) => spec.recovery,
    "In autoscaling mode a failed instance is replaced. Remove this, or use mode: instance.",
  ),
  peers: { suits: ["instance"] },
};
