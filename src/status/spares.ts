import type { AutoScalingGroup, Instance as Member } from "@aws-sdk/client-auto-scaling";
import { tagsOf } from "../aws";
import { STANDBY_STATES, TAG } from "../protocol";
import { isFresh, reportOfWatchingSpare, type SignOfLife } from "./liveness";
import type { AutoScalingGroupStatus, SpareStatus } from "./model";
import type { Pools } from "./pools";

export function describeSpares(
  group: AutoScalingGroup,
  pools: Pools,
  signs: ReadonlyMap<string, SignOfLife>,
  now: number,
): Pick<AutoScalingGroupStatus, "standby" | "spares"> {
  const tags = tagsOf(group.Tags);
  const watcher = reportOfWatchingSpare(group, pools)?.instanceId;
  const stateOf = ({ InstanceId = "", LifecycleState = "Pending" }: Member): SpareStatus["state"] => {
    if (LifecycleState.includes("Terminat")) return "leaving";
    if (LifecycleState.includes("Pending")) return "preparing";
    if (LifecycleState !== "Warmed:Running") return "stopped";
    const sign = signs.get(InstanceId);
    return InstanceId === watcher && (!sign || isFresh(sign.at, now)) ? "watching" : "not-watching";
  };
  // One that was drawn between the two readings is in both.
  const pool = pools.get(group.AutoScalingGroupName ?? "") ?? [];
  const spares = pool.filter((it) => !group.Instances?.some(({ InstanceId }) => InstanceId === it.InstanceId));
  return {
    standby: STANDBY_STATES.find((state) => state === tags[TAG.standby]),
    spares: spares.map((member) => ({ id: member.InstanceId ?? "", state: stateOf(member) })),
  };
}
