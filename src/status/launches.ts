import { type AutoScalingGroup, DescribeScalingActivitiesCommand } from "@aws-sdk/client-auto-scaling";
import type { Instance } from "@aws-sdk/client-ec2";
import { type Aws, ignoring, mapGently } from "../aws";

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
    // A policy that was written for Berth 0.1.0 does not allow this call, and the group may have just been deleted.
    const reply = await aws.autoScaling.send(command).catch(ignoring(/^(AccessDenied|ValidationError)/));
    const last = reply?.Activities?.find(({ Description }) => Description?.startsWith("Launching"));
    return last?.StatusCode === "Failed" ? [[AutoScalingGroupName, last.StatusMessage ?? "no reason"] as const] : [];
  });
  return new Map(entries.flat());
}
