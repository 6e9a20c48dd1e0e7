import { type AutoScalingGroup, DescribeWarmPoolCommand, type Instance as Member } from "@aws-sdk/client-auto-scaling";
import { type Aws, ignoring, mapGently } from "../aws";

/** The instances in each group's warm pool, by the group's name. */
export type Pools = ReadonlyMap<string, readonly Member[]>;

export async function readPools(aws: Aws, groups: readonly AutoScalingGroup[]): Promise<Pools> {
  const pooled = groups.filter(({ WarmPoolConfiguration }) => WarmPoolConfiguration);
  const entries = await mapGently(pooled, async ({ AutoScalingGroupName = "" }) => {
    // The group may have just been deleted.
    const command = new DescribeWarmPoolCommand({ AutoScalingGroupName });
    const reply = await aws.autoScaling.send(command).catch(ignoring(/^ValidationError/));
    return [AutoScalingGroupName, reply?.Instances ?? []] as const;
  });
  return new Map(entries);
}
