import type { Group } from "../spec";

/**
 * What the agent is told of every server alike, as far as the spec knows it. An empty value turns a feature off.
 * A key that has no effect in this group is left empty, so that changing it replaces no server.
 */
export function settingsOf({
  spec,
  lifecycle,
  egress,
  minHealthySeconds,
  targets,
  liveFiles,
}: Group): Record<string, string | number> {
  return {
    MODE: spec.mode,
    EGRESS_INTERFACE: egress ?? "",
    LAUNCH_TIMEOUT: spec.rollout.launchTimeoutSeconds,
    MIN_HEALTHY_SECONDS: minHealthySeconds,
    DRAIN_SECONDS: lifecycle !== "instance" && targets.length > 0 ? spec.drainSeconds : 0,
    KEEP_SECONDS: (lifecycle !== "instance" && spec.rollout.keepFailedSeconds) || "",
    STANDBY: spec.standby ?? "",
    HARD_FENCE: spec.hardFence ? "true" : "",
    LIVE_FILES: liveFiles.length > 0 ? "true" : "",
    ALARM: spec.alarm ? "true" : "",
  };
}
