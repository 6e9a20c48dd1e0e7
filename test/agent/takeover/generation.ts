import type { Group, Lab, Params, Tags } from "../../lab";

/** Creates an Auto Scaling group as Terraform created the pattern, but for these tags. */
export async function createGeneration(lab: Lab, pattern: Group, tags: Tags = {}): Promise<Group> {
  const { name: AutoScalingGroupName, template, subnetIds, hooks, max, pool, request } = pattern;
  const given = Object.fromEntries(request.Tags.map(({ Key, Value }: Params) => [Key, Value]));
  await lab.call("autoscaling", "CreateAutoScalingGroup", {
    AutoScalingGroupName,
    LaunchTemplate: { LaunchTemplateId: template.id, Version: template.version },
    VPCZoneIdentifier: subnetIds.join(),
    MinSize: 0,
    MaxSize: max,
    DesiredCapacity: 1,
    Tags: Object.entries({ ...given, ...tags }).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: false })),
    LifecycleHookSpecificationList: hooks.map((hook) => ({
      LifecycleHookName: hook.name,
      LifecycleTransition: hook.transition,
      DefaultResult: hook.defaultResult,
      HeartbeatTimeout: hook.heartbeatSeconds,
    })),
  });
  if (pool) {
    const size = { MinSize: pool.min, MaxGroupPreparedCapacity: pool.maxPrepared };
    await lab.call("autoscaling", "PutWarmPool", { AutoScalingGroupName, PoolState: pool.state, ...size });
  }
  return lab.world.groups.get(AutoScalingGroupName)!;
}
