import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { CONSOLE, type Failure, withoutScriptPaths } from "../protocol";
import type { FailureStatus, Health, ServerStatus } from "./model";

/** After that, a server that works has nothing to say of its past, except in JSON. */
const SHOWN_DAYS = 14;
const FAILURE = new RegExp(`^${CONSOLE.failure} at step \\w+: (.+?): (.*)\\. Fix: (.*)\\. Function: `);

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

/** The journal is for a server that does not work, or a failure that no later launch has outdated. */
export function failureLinesOf({ name, health, lastFailure }: ServerStatus, now = Date.now()): string[] {
  if (!lastFailure) return [];
  const { instanceId, at, journal, isPast } = lastFailure;
  if ((health === "up" || isPast) && now - Date.parse(at) > SHOWN_DAYS * 86_400_000) return [];
  const when = `${isPast ? "before it recovered, " : ""}at ${at.replace(".000", "")}, on ${instanceId}`;
  const line = `${name}: ${when}: ${explainFailure(lastFailure.cause)}`;
  return isPast || journal.length === 0
    ? [line]
    : [`${line} Its last lines were:`, ...journal.map((it) => `  | ${it}`)];
}

/** The agent's line also names its step and its function, which are for whoever reads the agent. */
export function explainFailure(line: string): string {
  const [, subject, cause = "", fix = ""] = FAILURE.exec(withoutScriptPaths(line)) ?? [];
  if (!subject) return line;
  const what =
    /^the /.test(subject) && /^it /.test(cause) ? `T${subject.slice(1)}${cause.slice(2)}` : `${subject}: ${cause}`;
  const hasNextStep = fix !== "read the output above" && !fix.startsWith("none ");
  return `${what.replace(/\.$/, "")}.${hasNextStep ? ` ${fix.replace(/^./, (first) => first.toUpperCase())}.` : ""}`;
}
