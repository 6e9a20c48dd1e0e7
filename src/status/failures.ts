import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Failure } from "../protocol";
import type { FailureStatus, Health, ServerStatus } from "./model";

/** After that, a server that works has nothing to say of its past, except in JSON. */
const SHOWN_DAYS = 14;

/** `home` is the Auto Scaling group that the server runs in, if it has one. */
export function describeFailure(
  failure: Failure | undefined,
  health: Health,
  home: AutoScalingGroup | undefined,
): FailureStatus | undefined {
  if (!failure) return undefined;
  const works = health === "up" || health === "unready" || health === "retired";
  // An older group is what the failed change was to replace, or the one whose instance failed.
  return { ...failure, isPast: works && (!home || Number(home.CreatedTime) > Date.parse(failure.at)) };
}

export function failureLinesOf({ name, health, lastFailure }: ServerStatus, now = Date.now()): string[] {
  if (!lastFailure) return [];
  const { instanceId, at, cause, journal, isPast } = lastFailure;
  if ((health === "up" || isPast) && now - Date.parse(at) > SHOWN_DAYS * 86_400_000) return [];
  const line = `${name}: ${isPast ? "before it recovered, " : ""}at ${at.replace(".000", "")} ${instanceId} ${cause}`;
  return isPast ? [line] : [line, ...journal.map((entry) => `  | ${entry}`)];
}
