import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { tagsOf } from "../aws";
import { readHealthReport, TAG } from "../protocol";
import type { Report } from "./console";
import { isFresh, reportOfServer, type SignOfLife } from "./liveness";
import type { ConsoleKind, InstanceStatus } from "./model";

export type AgentWord = Pick<InstanceStatus, "agent" | "reportedAt" | "silent" | "takes" | "trouble" | "isOverdue">;

/** Of an agent that has said nothing, and need not have. */
const NOTHING: AgentWord = { silent: false };

const isOverdue = ({ state, trouble }: Pick<Report, "state" | "trouble">): true | undefined =>
  (state === "starting" && !!trouble) || undefined;

function wordIn(report: Report | undefined, now: number): AgentWord {
  if (!report) return NOTHING;
  const { state, at, expires, takes, trouble } = report;
  if (Number.isNaN(at.getTime())) return { silent: true };
  const reportedAt = at.toISOString();
  if (expires && !isFresh(at, now)) return { reportedAt, takes, silent: true };
  return { agent: state, reportedAt, takes, trouble, isOverdue: isOverdue(report), silent: false };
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
  if (member?.LifecycleState !== "InService") {
    const early = readHealthReport(tagsOf(group.Tags)[TAG.health]);
    const isWaiting = early?.instanceId === instanceId && member?.LifecycleState === "Pending:Wait" && isOverdue(early);
    return isWaiting ? { ...NOTHING, trouble: early.trouble, isOverdue: true } : NOTHING;
  }
  const report = reportOfServer(group);
  if (report?.instanceId !== instanceId) return { silent: true };
  return wordIn({ ...report, at: sign?.at ?? report.at, expires: true }, now);
}
