// An agent writes its state to a tag only when that changes, so an old tag does not mean that the agent is dead.
import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { GetMetricStatisticsCommand } from "@aws-sdk/client-cloudwatch";
import { type Aws, mapGently, type Tags, tagsOf } from "../aws";
import { once } from "../collections";
import { messageOf } from "../errors";
import { type HealthReport, METRIC, readHealthReport, SILENCE_SECONDS, TAG } from "../protocol";
import { lastRepeatIn, readConsole } from "./console";
import type { Pools } from "./pools";

/** A network that has no way to CloudWatch may drop the call without a word. */
const METRIC_TIMEOUT_MS = 5000;

/** The last time that an agent is known to have lived. */
export interface SignOfLife {
  readonly at: Date;
  /** Why a later sign may have gone unseen. */
  readonly doubt?: string;
}

export const isFresh = (at: Date, now: number): boolean => now - at.getTime() <= SILENCE_SECONDS * 1000;

/** What a command has learnt so far. A roll looks every few seconds, and a sign stays fresh for minutes. */
const memoryOf = once<Aws, { signs: Map<string, Date>; lacksMetrics: boolean }>(() => ({
  signs: new Map(),
  lacksMetrics: false,
}));

/** The group's health tag, if it is of the instance that is in service. */
export function reportOfServer(group: AutoScalingGroup): HealthReport | undefined {
  const report = readHealthReport(tagsOf(group.Tags)[TAG.health]);
  const member = group.Instances?.find(({ InstanceId }) => InstanceId === report?.instanceId);
  return member?.LifecycleState === "InService" ? report : undefined;
}

/** The group's spare tag, if it says that an instance which still runs in the warm pool hears its server. */
export function reportOfWatchingSpare(group: AutoScalingGroup, pools: Pools): HealthReport | undefined {
  const report = readHealthReport(tagsOf(group.Tags)[TAG.spare]);
  const member = pools.get(group.AutoScalingGroupName ?? "")?.find((it) => it.InstanceId === report?.instanceId);
  return member?.LifecycleState === "Warmed:Running" && report?.state === "ready" ? report : undefined;
}

/** By instance id, for the agents whose tags are too old to show that they live. */
export async function readSignsOfLife(
  aws: Aws,
  groups: readonly AutoScalingGroup[],
  pools: Pools,
  now: number,
): Promise<Map<string, SignOfLife>> {
  const remembered = memoryOf(aws).signs;
  const signs = new Map<string, SignOfLife>();
  const follow = async (
    report: HealthReport | undefined,
    read: (report: HealthReport) => Promise<SignOfLife | undefined>,
  ): Promise<void> => {
    if (!report || isFresh(report.at, now)) return;
    const at = remembered.get(report.instanceId);
    const sign = at && isFresh(at, now) ? { at } : await read(report);
    if (!sign) return;
    remembered.set(report.instanceId, sign.at);
    signs.set(report.instanceId, sign);
  };
  await mapGently(groups, async (group) => {
    await follow(reportOfServer(group), (report) => readSignOfServer(aws, report, tagsOf(group.Tags), now));
    await follow(reportOfWatchingSpare(group, pools), (report) => readSignOfSpare(aws, report));
  });
  return signs;
}

/** From the console, and only if that has nothing fresh from the metric. Without an answer, the agent stays silent. */
async function readSignOfServer(aws: Aws, report: HealthReport, tags: Tags, now: number): Promise<SignOfLife> {
  const memory = memoryOf(aws);
  const output = await readConsole(aws, report.instanceId);
  const at = latestOf(report.at, [lastRepeatIn(output)]);
  // An agent whose console is live seldom needs the metric, so a command does not keep waiting for that in vain.
  if (isFresh(at, now) || (output.live && memory.lacksMetrics)) return { at };
  try {
    return { at: latestOf(at, await readMetricTimes(aws, tags, now)) };
  } catch (error) {
    memory.lacksMetrics = true;
    return { at, doubt: output.live ? undefined : `its console is not live, and ${messageOf(error)}` };
  }
}

/** A spare sends no metric, and a copy of its console may be of any age. So only a live console can speak against it. */
async function readSignOfSpare(aws: Aws, { instanceId }: HealthReport): Promise<SignOfLife | undefined> {
  const output = await readConsole(aws, instanceId);
  const at = output.live ? lastRepeatIn(output) : undefined;
  return at && { at };
}

/** The times of the server's datapoints that are recent enough to count. */
async function readMetricTimes(aws: Aws, tags: Tags, now: number): Promise<(Date | undefined)[]> {
  const command = new GetMetricStatisticsCommand({
    Namespace: METRIC.namespace,
    MetricName: METRIC.name,
    Dimensions: [
      { Name: METRIC.group, Value: tags[TAG.group] },
      { Name: METRIC.server, Value: tags[TAG.server] },
      { Name: METRIC.deployment, Value: tags[TAG.deployment] },
    ],
    StartTime: new Date(now - SILENCE_SECONDS * 1000),
    // The server's clock may be ahead of ours.
    EndTime: new Date(now + SILENCE_SECONDS * 1000),
    Period: 1,
    Statistics: ["SampleCount"],
  });
  const reply = await aws.cloudWatch.send(command, { abortSignal: AbortSignal.timeout(METRIC_TIMEOUT_MS) });
  return reply.Datapoints?.map(({ Timestamp }) => Timestamp) ?? [];
}

function latestOf(known: Date, others: readonly (Date | undefined)[]): Date {
  return others.reduce<Date>((latest, at) => (at && !(latest > at) ? at : latest), known);
}
