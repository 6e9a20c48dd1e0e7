/** The Auto Scaling API. [Auto Scaling API reference, under each action's name] */
import { randomUUID } from "node:crypto";
import { allMembersOf, type Group, type Hook, type Member, type Params, type World } from "../world";
import { describeActivity, describeGroup, describeMember, describePool, describeTags } from "./autoscaling-replies";
import { ACCOUNT_ID, REGION, type Actions, type Cloud } from "./cloud";
import { filter, withinLimit } from "./describe";
import { autoScalingPage } from "./paging";
import { isLeaving, Scaler } from "./scaling";
import { deregister, register } from "./targets";
import { findTemplate, templateData } from "./templates";
import { findSubnet } from "./vpc";
import { AwsError, list, refuse } from "./wire";

const scalers = new WeakMap<Group, Scaler>();

function invalid(detail: string): never {
  refuse("ValidationError", detail);
}

const findGroup = (world: World, name: string): Group =>
  world.groups.get(name) ?? invalid(`AutoScalingGroup name not found - AutoScalingGroup '${name}' not found`);

const membersOf = (world: World): [Group, Member][] =>
  [...world.groups.values()].flatMap((group) => allMembersOf(group).map((member): [Group, Member] => [group, member]));

const findMember = (world: World, id: string): [Group, Member] =>
  membersOf(world).find(([, { instanceId }]) => instanceId === id) ??
  invalid(`Instance Id not found - No managed instance found for instance ID: ${id}`);

function findAction(
  world: World,
  { AutoScalingGroupName, LifecycleHookName, InstanceId }: Params,
): [Scaler, Member, Hook] {
  const group = findGroup(world, AutoScalingGroupName);
  const hook = group.hooks.find(({ name }) => name === LifecycleHookName);
  if (!hook) invalid(`No Lifecycle Hook found with name '${LifecycleHookName}' for group '${group.name}'`);
  const member = allMembersOf(group).find(({ instanceId, waits }) => instanceId === InstanceId && hook.name in waits);
  return [
    scalers.get(group)!,
    member ?? invalid(`No active Lifecycle Action found with instance ID ${InstanceId}`),
    hook,
  ];
}

function putHook(group: Group, params: Params): void {
  const {
    LifecycleHookName: name,
    LifecycleTransition: transition,
    DefaultResult = "ABANDON",
    HeartbeatTimeout = 3600,
  } = params;
  const heartbeatSeconds = Number(HeartbeatTimeout);
  if (heartbeatSeconds < 30 || heartbeatSeconds > 7200) invalid("HeartbeatTimeout must be between 30 and 7200");
  group.hooks = [
    ...group.hooks.filter((hook) => hook.name !== name),
    { name, transition, defaultResult: DefaultResult, heartbeatSeconds },
  ];
}

/** All, or none. [Auto Scaling API, CreateOrUpdateTags: LimitExceeded] */
function putTags(group: Group, tags: Params[]): void {
  withinLimit({ ...group.tags, ...Object.fromEntries(tags.map(({ Key }) => [Key, ""])) }, "LimitExceeded");
  for (const tag of tags) putTag(group, tag);
}

function putTag(group: Group, { Key, Value = "", PropagateAtLaunch }: Params): void {
  if (Key.length > 128 || Value.length > 256) invalid(`Tag '${Key}' is too long`);
  group.tags[Key] = Value;
  group.propagated = [...group.propagated.filter((key) => key !== Key), ...(PropagateAtLaunch === "true" ? [Key] : [])];
}

/** Applies the settings of a create or update request: all, or none. */
async function configure(cloud: Cloud, group: Group, params: Params): Promise<void> {
  const { world } = cloud;
  const specification =
    params.LaunchTemplate ?? params.MixedInstancesPolicy?.LaunchTemplate.LaunchTemplateSpecification;
  const placed = params.VPCZoneIdentifier || params.AvailabilityZones;
  const next: Partial<Group> = {};
  try {
    if (specification)
      next.template = { id: findTemplate(world, specification).id, version: specification.Version ?? "$Default" };
    if (placed) {
      next.subnetIds = params.VPCZoneIdentifier ? params.VPCZoneIdentifier.split(",") : [];
      const subnets = await Promise.all(next.subnetIds!.map((id) => findSubnet(cloud, id)));
      next.zones = subnets.length
        ? [...new Set(subnets.map((subnet) => subnet.availabilityZone))]
        : params.AvailabilityZones;
    }
  } catch (error) {
    throw error instanceof AwsError ? new AwsError("ValidationError", error.detail) : error;
  }
  next.min = Number(params.MinSize ?? group.min);
  next.max = Number(params.MaxSize ?? group.max);
  next.desired = Number(params.DesiredCapacity ?? Math.min(Math.max(group.desired, next.min), next.max));
  if (next.desired < next.min || next.desired > next.max) {
    invalid(
      `Desired capacity:${next.desired} must be between the specified min size:${next.min} and max size:${next.max}`,
    );
  }
  // A plain launch template takes the place of a mixed instances policy. [API, UpdateAutoScalingGroup]
  next.request = { ...group.request, ...(params.LaunchTemplate && { MixedInstancesPolicy: undefined }), ...params };
  if (specification || placed) checkTemplate(world, { ...group, ...next });
  Object.assign(group, next);
}

/** An existing interface must be at index 0, in a group of one that lists a zone. [Auto Scaling guide, create-launch-template] */
function checkTemplate(world: World, { template, subnetIds, zones, max, request }: Group): void {
  const data = templateData(world, { LaunchTemplateId: template.id, Version: template.version });
  if (!zones.length) invalid("At least one Availability Zone or VPC Subnet is required.");
  if (data.ImageId?.startsWith("ami-") && !world.images.has(data.ImageId)) {
    invalid(`You must use a valid fully-formed launch template. The image id '[${data.ImageId}]' does not exist`);
  }
  // [Auto Scaling guide, ts-as-launch-template: "Incompatible launch template"]
  if (request.MixedInstancesPolicy && data.InstanceMarketOptions)
    invalid("You cannot use a launch template that is set to request Spot Instances with a mixed instances policy.");
  const pinned = list(data.NetworkInterface).filter((spec) => spec.NetworkInterfaceId);
  if (pinned.some(({ DeviceIndex = "0" }) => DeviceIndex !== "0"))
    invalid("An existing network interface must have device index 0.");
  if (pinned.length && subnetIds.length)
    invalid("A network interface may not specify both a network interface ID and a subnet");
  if (pinned.length && max > 1) invalid("A launch template with a network interface ID launches only one instance.");
}

/** An action that changes the named group and has no result. */
const onGroup =
  (change: (group: Group, params: Params, cloud: Cloud) => unknown): Actions[string] =>
  async (params, { cloud, world }) => {
    await change(findGroup(world, params.AutoScalingGroupName), params, cloud);
    return {};
  };

const resize = onGroup((group, params, cloud) => {
  if (group.deleting) refuse("ScalingActivityInProgress", `AutoScalingGroup ${group.name} is pending delete.`);
  return configure(cloud, group, params);
});

const targetsOf = ({ members }: Group): Params[] =>
  members.filter(({ state }) => state === "InService").map(({ instanceId }) => ({ Id: instanceId }));

const PROCESSES = ["Launch", "Terminate", "HealthCheck", "ReplaceUnhealthy", "AZRebalance", "AddToLoadBalancer"];

export const autoScalingActions: Actions = {
  async CreateAutoScalingGroup(params, { cloud, world }) {
    const name = params.AutoScalingGroupName;
    if (world.groups.has(name)) refuse("AlreadyExists", `AutoScalingGroup by this name already exists: ${name}`);
    const group: Group = {
      name,
      arn: `arn:aws:autoscaling:${REGION}:${ACCOUNT_ID}:autoScalingGroup:${randomUUID()}:autoScalingGroupName/${name}`,
      createdTime: cloud.now(),
      min: 0,
      max: 0,
      desired: 0,
      template: { id: "", version: "" },
      subnetIds: [],
      zones: [],
      tags: {},
      propagated: [],
      hooks: [],
      members: [],
      suspended: [],
      targetGroupArns: list(params.TargetGroupARNs),
      deleting: false,
      request: {},
    };
    await configure(cloud, group, params);
    putTags(group, list(params.Tags));
    for (const hook of list(params.LifecycleHookSpecificationList)) putHook(group, hook);
    world.groups.set(name, group);
    scalers.set(group, new Scaler(cloud, group));
    return {};
  },

  UpdateAutoScalingGroup: resize,
  SetDesiredCapacity: resize,

  DeleteAutoScalingGroup: onGroup((group, { ForceDelete }, { world }) => {
    if ((group.members.length || group.pool) && ForceDelete !== "true") {
      refuse("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances still in the group.");
    }
    Object.assign(group, { deleting: true, min: 0, max: 0, desired: 0 });
    if (!group.members.length && !group.pool) world.groups.delete(group.name);
  }),

  DescribeAutoScalingGroups(params, { cloud, world }) {
    const names = params.AutoScalingGroupNames;
    const named = [...world.groups.values()].filter(({ name }) => !names || names.includes(name));
    const found = filter(named, params.Filters, {});
    const [groups, NextToken] = autoScalingPage(cloud, "DescribeAutoScalingGroups", params, found, names);
    return { AutoScalingGroups: groups.map((group) => describeGroup(world, group)), NextToken };
  },

  DescribeAutoScalingInstances(params, { cloud, world }) {
    const ids = params.InstanceIds;
    const found = membersOf(world).filter(([, one]) => !ids || ids.includes(one.instanceId));
    const [members, NextToken] = autoScalingPage(cloud, "DescribeAutoScalingInstances", params, found, ids);
    const AutoScalingInstances = members.map(([group, member]) => ({
      ...describeMember(world, group, member),
      AutoScalingGroupName: group.name,
      // Unlike DescribeAutoScalingGroups, this one shouts.
      HealthStatus: member.healthy ? "HEALTHY" : "UNHEALTHY",
    }));
    return { AutoScalingInstances, NextToken };
  },

  DescribeScalingActivities(params, { cloud, world }) {
    const name = params.AutoScalingGroupName;
    if (name && params.IncludeDeletedGroups !== "true") findGroup(world, name);
    const found = world.activities.filter(({ groupName }) => !name || groupName === name).reverse();
    const [activities, NextToken] = autoScalingPage(cloud, "DescribeScalingActivities", params, found);
    return { Activities: activities.map(describeActivity), NextToken };
  },

  CreateOrUpdateTags({ Tags }, { world }) {
    for (const name of new Set(list(Tags).map(({ ResourceId }) => ResourceId))) {
      putTags(
        findGroup(world, name),
        list(Tags).filter(({ ResourceId }) => ResourceId === name),
      );
    }
    return {};
  },

  DeleteTags({ Tags }, { world }) {
    for (const { ResourceId, Key } of list(Tags)) {
      const group = findGroup(world, ResourceId);
      delete group.tags[Key];
      group.propagated = group.propagated.filter((key) => key !== Key);
    }
    return {};
  },

  DescribeTags(params, { cloud, world }) {
    const rows = [...world.groups.values()].flatMap(describeTags).map((row) => ({ row, tags: {} }));
    const found = filter(rows, params.Filters, {
      "auto-scaling-group": ({ row }) => row.ResourceId,
      key: ({ row }) => row.Key,
      value: ({ row }) => row.Value,
    });
    const [tags, NextToken] = autoScalingPage(cloud, "DescribeTags", params, found);
    return { Tags: tags.map(({ row }) => row), NextToken };
  },

  PutLifecycleHook: onGroup(putHook),

  DeleteLifecycleHook: onGroup((group, { LifecycleHookName }) => {
    for (const member of group.members)
      if (LifecycleHookName in member.waits) scalers.get(group)!.complete(member, LifecycleHookName, "ABANDON");
    group.hooks = group.hooks.filter(({ name }) => name !== LifecycleHookName);
  }),

  DescribeLifecycleHooks: ({ AutoScalingGroupName, LifecycleHookNames }, { world }) => ({
    LifecycleHooks: findGroup(world, AutoScalingGroupName)
      .hooks.filter(({ name }) => !LifecycleHookNames || LifecycleHookNames.includes(name))
      .map((hook) => ({
        AutoScalingGroupName,
        LifecycleHookName: hook.name,
        LifecycleTransition: hook.transition,
        DefaultResult: hook.defaultResult,
        HeartbeatTimeout: hook.heartbeatSeconds,
      })),
  }),

  CompleteLifecycleAction(params, { world }) {
    const [scaler, member, hook] = findAction(world, params);
    if (!["CONTINUE", "ABANDON"].includes(params.LifecycleActionResult))
      invalid("The result must be CONTINUE or ABANDON");
    scaler.complete(member, hook.name, params.LifecycleActionResult);
    return {};
  },

  RecordLifecycleActionHeartbeat(params, { world }) {
    const [scaler, member, hook] = findAction(world, params);
    scaler.heartbeat(member, hook);
    return {};
  },

  SetInstanceHealth({ InstanceId, HealthStatus, ShouldRespectGracePeriod }, { world }) {
    const [group, member] = findMember(world, InstanceId);
    if (ShouldRespectGracePeriod === "false" || !scalers.get(group)!.inGracePeriod(member))
      member.healthy = HealthStatus === "Healthy";
    return {};
  },

  TerminateInstanceInAutoScalingGroup({ InstanceId, ShouldDecrementDesiredCapacity }, { cloud, world }) {
    const [group, member] = findMember(world, InstanceId);
    if (isLeaving(member)) refuse("ScalingActivityInProgress", `${InstanceId} is already being terminated.`);
    if (cloud.next(`terminate ${InstanceId}`) < (cloud.quirks.busyActivities ?? 0))
      refuse("ScalingActivityInProgress", `Activity for ${group.name} is in progress.`);
    if (ShouldDecrementDesiredCapacity === "true") {
      if (group.desired <= group.min)
        invalid("Terminating instance without replacement will violate group's min size constraint.");
      group.desired--;
    }
    const activity = scalers
      .get(group)!
      .terminate(member, "an instance was taken out of service in response to a user request");
    return { Activity: describeActivity(activity) };
  },

  SuspendProcesses: onGroup((group, { ScalingProcesses }) => {
    group.suspended = [...new Set([...group.suspended, ...(ScalingProcesses || PROCESSES)])];
  }),

  ResumeProcesses: onGroup((group, { ScalingProcesses }) => {
    group.suspended = group.suspended.filter((process) => ScalingProcesses && !ScalingProcesses.includes(process));
  }),

  AttachLoadBalancerTargetGroups: onGroup(async (group, { TargetGroupARNs }, cloud) => {
    group.targetGroupArns = [...new Set([...group.targetGroupArns, ...TargetGroupARNs])];
    for (const arn of TargetGroupARNs) await register(cloud, arn, targetsOf(group));
  }),

  DetachLoadBalancerTargetGroups: onGroup(async (group, { TargetGroupARNs }, cloud) => {
    group.targetGroupArns = group.targetGroupArns.filter((arn) => !TargetGroupARNs.includes(arn));
    for (const arn of TargetGroupARNs) await deregister(cloud, arn, targetsOf(group));
  }),

  PutWarmPool: onGroup((group, { PoolState = "Stopped", MinSize = 0, MaxGroupPreparedCapacity: most }, { world }) => {
    const data = templateData(world, { LaunchTemplateId: group.template.id, Version: group.template.version });
    // A mixed instances policy may have one, if it is all On-Demand. [AWS What's New, 2025-11; kops pull request 17800]
    const share = group.request.MixedInstancesPolicy?.InstancesDistribution?.OnDemandPercentageAboveBaseCapacity;
    if (Number(share ?? 100) < 100 || data.InstanceMarketOptions)
      invalid("You cannot add a warm pool to a group that requests Spot Instances.");
    if (group.pool?.deleting) invalid("The warm pool is pending delete.");
    const settings = { state: PoolState, min: Number(MinSize), maxPrepared: most >= 0 ? Number(most) : undefined };
    group.pool = Object.assign(group.pool ?? { members: [], deleting: false }, settings);
  }),

  DeleteWarmPool: onGroup(({ pool, name }, { ForceDelete }) => {
    if (!pool) invalid(`No warm pool found for group ${name}`);
    if (pool.members.length && ForceDelete !== "true") refuse("ResourceInUse", "The warm pool still has instances.");
    pool.deleting = true;
  }),

  DescribeWarmPool(params, { cloud, world }) {
    const group = findGroup(world, params.AutoScalingGroupName);
    const spares = group.pool?.members ?? [];
    const [members, NextToken] = autoScalingPage(cloud, "DescribeWarmPool", params, spares, [group.name]);
    const Instances = members.map((member) => describeMember(world, group, member));
    return { WarmPoolConfiguration: describePool(group), Instances, NextToken };
  },

  SetInstanceProtection: onGroup(() => {}),
  DescribeInstanceRefreshes: () => ({ InstanceRefreshes: [] }),
  DescribeLoadBalancers: () => ({ LoadBalancers: [] }),
  DescribeTrafficSources: () => ({ TrafficSources: [] }),
  DescribeLoadBalancerTargetGroups: ({ AutoScalingGroupName }, { world }) => ({
    LoadBalancerTargetGroups: findGroup(world, AutoScalingGroupName).targetGroupArns.map((arn) => ({
      LoadBalancerTargetGroupARN: arn,
      State: "InService",
    })),
  }),
};
