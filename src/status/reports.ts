import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Report } from "./console";
import { isFresh, reportOfServer, type SignOfLife } from "./liveness";
import type { ConsoleKind, InstanceStatus } from "./model";

export type AgentWord = Pick<InstanceStatus, "agent" | "reportedAt" | "silent">;

/** Of an agent that has said nothing, and need not have. */
const NOTHING: AgentWord = { silent: false };

function wordIn(report: Report | undefined, now: number): AgentWord {
  if (!report) return NOTHING;
  const { state, at, expires } = report;
  if (Number.isNaN(at.getTime())) return { silent: true };
  const reportedAt = at.toISOString();
  return expires && !isFresh(at, now) ? { reportedAt, silent: true } : { agent: state, reportedAt, silent: false };
}

/** EC2 takes a copy while the instance boots, and perhaps no other, so "starting" may stand there for good. */
export function wordAt(console: ConsoleKind | undefined, report: Report | undefined, now: number): AgentWord {
  return console === "copy" && report?.state === "starting" ? NOTHING : wordIn(report, now);
}

/** What the health tag says of one of the group's instances. Until that is in service, the launch hook speaks for it. */
export function wordOn(
  group: AutoScalingGroup,
  instanceId: string,
  sign: SignOfLife | undefined,
  now: number,
): AgentWord {
  const member = group.Instances?.find(({ InstanceId }) => InstanceId === instanceId);
  if (member?.LifecycleState !== "InService") return NOTHING;
  const report = reportOfServer(group);
  if (report?.instanceId !== instanceId) return { silent: true };
  return wordIn({ state: report.state, at: sign?.at ?? report.at, expires: true }, now);
}
