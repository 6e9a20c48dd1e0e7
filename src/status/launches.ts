import { type AutoScalingGroup, DescribeScalingActivitiesCommand } from "@aws-sdk/client-auto-scaling";
import type { Instance } from "@aws-sdk/client-ec2";
import { type Aws, ignoring, mapGently, tagsOf } from "../aws";
import { isProven, TAG } from "../protocol";
import { failureIn, readConsole } from "./console";
import type { Tagged } from "./tagged";

/** Enough to reach past the terminations that may follow a failed launch. */
const RECENT_ACTIVITIES = 10;

/** The reasons for which EC2 itself ends an instance before it has run. Auto Scaling then launches another. */
const ENDED_AT_LAUNCH =
  /^(Server|Client)\.(InternalError|InsufficientInstanceCapacity|VolumeLimitExceeded|Invalid(Snapshot|KMSKey))/;

export function endedAtLaunch({ StateReason }: Instance): boolean {
  return ENDED_AT_LAUNCH.test(StateReason?.Code ?? "");
}

/** By name, AWS's message for each group that lacks its instance and whose last launch failed. */
export async function readLaunchFailures(aws: Aws, groups: readonly AutoScalingGroup[]): Promise<Map<string, string>> {
  const lacking = groups.filter(
    ({ DesiredCapacity, Instances = [] }) =>
      DesiredCapacity && Instances.every(({ LifecycleState }) => LifecycleState?.startsWith("Terminat")),
  );
  const entries = await mapGently(lacking, async ({ AutoScalingGroupName = "" }) => {
    const command = new DescribeScalingActivitiesCommand({ AutoScalingGroupName, MaxRecords: RECENT_ACTIVITIES });
    // The group may have just been deleted.
    const reply = await aws.autoScaling.send(command).catch(ignoring(/^ValidationError/));
    const last = reply?.Activities?.find(({ Description }) => Description?.startsWith("Launching"));
    return last?.StatusCode === "Failed" ? [[AutoScalingGroupName, last.StatusMessage ?? "no reason"] as const] : [];
  });
  return new Map(entries.flat());
}

/** By instance id, why the agent gave up, for each launch that resigned and that no apply has tried again. */
export async function readResignations(aws: Aws, { instances, groups }: Tagged): Promise<Map<string, string>> {
  const hasResigned = ({ Tags, LaunchTime = new Date() }: Instance): boolean => {
    const tags = tagsOf(Tags);
    const generations = groups.filter((it) =>
      [TAG.deployment, TAG.server].every((key) => tagsOf(it.Tags)[key] === tags[key]),
    );
    const home = generations.find(({ AutoScalingGroupName }) => AutoScalingGroupName === tags[TAG.autoScalingGroup]);
    const isOver = !home || (!home.DesiredCapacity && !isProven(tagsOf(home.Tags)));
    const isLatest = generations.every((it) => it === home || Number(it.CreatedTime) < LaunchTime.getTime());
    return TAG.autoScalingGroup in tags && isOver && isLatest;
  };
  const entries = await mapGently(instances.filter(hasResigned), async ({ InstanceId = "" }) => {
    const failure = failureIn(await readConsole(aws, InstanceId), InstanceId)?.cause;
    return failure ? [[InstanceId, failure] as const] : [];
  });
  return new Map(entries.flat());
}
