/** Groups, their members and their activities, as the Auto Scaling API describes them. */
import type { Activity, Group, Member, Params, World } from "../world";
import { ACCOUNT_ID } from "./cloud";
import { find } from "./describe";

function describeTemplate(world: World, id: string, version: string | number): Params {
  return { LaunchTemplateId: id, LaunchTemplateName: world.templates.get(id)?.name, Version: version };
}

export function describeMember(world: World, group: Group, member: Member): Params {
  const instance = find(world.instances, member.instanceId);
  return {
    InstanceId: instance.id,
    InstanceType: instance.type,
    AvailabilityZone: instance.zone,
    LifecycleState: member.state,
    HealthStatus: member.healthy ? "Healthy" : "Unhealthy",
    LaunchTemplate: describeTemplate(
      world,
      instance.tags["aws:ec2launchtemplate:id"] ?? group.template.id,
      member.templateVersion,
    ),
    ProtectedFromScaleIn: false,
  };
}

export const describeTags = ({ name, tags, propagated }: Group): Params[] =>
  Object.entries(tags).map(([Key, Value]) => ({
    ResourceId: name,
    ResourceType: "auto-scaling-group",
    Key,
    Value,
    PropagateAtLaunch: propagated.includes(Key),
  }));

const ECHOED = {
  DefaultCooldown: 300,
  HealthCheckType: "EC2",
  HealthCheckGracePeriod: 0,
  TerminationPolicies: ["Default"],
  NewInstancesProtectedFromScaleIn: false,
  ServiceLinkedRoleARN: `arn:aws:iam::${ACCOUNT_ID}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling`,
  AvailabilityZoneDistribution: { CapacityDistributionStrategy: "balanced-best-effort" },
  CapacityReservationSpecification: { CapacityReservationPreference: "default" },
  CapacityRebalance: undefined,
  DefaultInstanceWarmup: undefined,
  InstanceMaintenancePolicy: undefined,
  MaxInstanceLifetime: undefined,
  MixedInstancesPolicy: undefined,
  PlacementGroup: undefined,
};

export const describePool = ({ pool }: Group): Params | undefined =>
  pool && {
    PoolState: pool.state,
    MinSize: pool.min,
    MaxGroupPreparedCapacity: pool.maxPrepared,
    Status: pool.deleting ? "PendingDelete" : undefined,
    InstanceReusePolicy: undefined,
  };

export const describeGroup = (world: World, group: Group): Params => ({
  AutoScalingGroupName: group.name,
  AutoScalingGroupARN: group.arn,
  LaunchTemplate: group.request.MixedInstancesPolicy
    ? undefined
    : describeTemplate(world, group.template.id, group.template.version),
  MinSize: group.min,
  MaxSize: group.max,
  DesiredCapacity: group.desired,
  AvailabilityZones: group.zones,
  TargetGroupARNs: group.targetGroupArns,
  Instances: group.members.map((member) => describeMember(world, group, member)),
  CreatedTime: group.createdTime,
  SuspendedProcesses: group.suspended.map((ProcessName) => ({ ProcessName })),
  VPCZoneIdentifier: group.subnetIds.join(","),
  Status: group.deleting ? "Delete in progress" : undefined,
  Tags: describeTags(group),
  WarmPoolConfiguration: describePool(group),
  WarmPoolSize: group.pool?.members.length,
  ...Object.fromEntries(Object.entries(ECHOED).map(([key, fallback]) => [key, group.request[key] || fallback])),
});

export const describeActivity = (activity: Activity): Params => ({
  ActivityId: activity.id,
  AutoScalingGroupName: activity.groupName,
  Description: activity.description,
  Cause: activity.cause,
  StartTime: activity.startTime,
  EndTime: activity.endTime,
  StatusCode: activity.status,
  StatusMessage: activity.message,
  Progress: activity.endTime ? 100 : 40,
});
