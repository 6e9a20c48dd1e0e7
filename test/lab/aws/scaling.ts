/** What an Auto Scaling group does by itself. [Auto Scaling guide: lifecycle-hooks, ec2-auto-scaling-health-checks] */
import { randomUUID } from "node:crypto";
import type { Activity, Group, Hook, Member, Params, World } from "../world";
import { type Cloud } from "./cloud";
import { find } from "./describe";
import { launch } from "./launch";
import { hasCapacity } from "./offerings";
import { deregister, register } from "./targets";
import { templateTags, versionNumber } from "./templates";
import { Warmer } from "./warm-pool";
import { AwsError, list, refuse } from "./wire";

export const isLeaving = (member: Member): boolean => member.state.includes("Terminating");

const SHORT = "an instance was started to meet the desired capacity";
const NEW_ACCOUNT = "Authentication Failure.";

export interface LaunchFault {
  /** AWS's words. Default: those of a new account, whose service-linked role has yet to spread. [RaJiska/terraform-aws-fck-nat#85] */
  message?: string;
  /** How many launches it fails. Left out, all until it is lifted. */
  times?: number;
  /** Which groups it hits. Left out, all. */
  when?: (group: Group) => boolean;
}

/** With the number of launches that each has yet to fail. */
const launchFaults = new WeakMap<World, Map<LaunchFault, number>>();

/** Makes launches end as failed scaling activities. Returns the function that lifts the fault. */
export function failLaunches(world: World, fault: LaunchFault = {}): () => void {
  const armed = launchFaults.get(world) ?? new Map<LaunchFault, number>();
  launchFaults.set(world, armed.set(fault, fault.times ?? Infinity));
  return () => void armed.delete(fault);
}

function applyLaunchFaults(cloud: Cloud, group: Group): void {
  const { world, quirks } = cloud;
  if (cloud.next("launch by a group") === 0 && quirks.firstLaunchFails) refuse("LaunchFailed", NEW_ACCOUNT);
  const armed = launchFaults.get(world);
  for (const [fault, left] of armed ?? []) {
    if (left <= 0 || fault.when?.(group) === false) continue;
    armed?.set(fault, left - 1);
    refuse("LaunchFailed", fault.message ?? NEW_ACCOUNT);
  }
}

export class Scaler {
  readonly warmer: Warmer;
  readonly abandoned = new WeakSet<Member>();
  private nextLaunch = 0;
  private size = { desired: 0, actsFrom: 0 };

  constructor(
    private readonly cloud: Cloud,
    readonly group: Group,
  ) {
    this.warmer = new Warmer(cloud, this);
    void cloud.background(async () => {
      while (cloud.world.groups.get(group.name) === group) {
        await this.reconcile();
        await this.warmer.reconcile();
        await cloud.tick();
      }
    });
  }

  inGracePeriod({ inServiceSince = Infinity }: Member): boolean {
    return (
      this.cloud.clock.now() <
      inServiceSince + Number(this.group.request.HealthCheckGracePeriod ?? 0) * this.cloud.timing.second
    );
  }

  heartbeat(member: Member, hook: Hook): void {
    member.waits[hook.name] = this.cloud.clock.now() + hook.heartbeatSeconds * this.cloud.timing.second;
  }

  complete(member: Member, hookName: string, result: string): void {
    delete member.waits[hookName];
    if (result !== "ABANDON") return;
    member.waits = {};
    if (member.state.endsWith("Pending:Wait")) this.abandoned.add(member);
  }

  /** The member stops counting at once, so its replacement boots while it still holds everything. */
  terminate(member: Member, cause: string): Activity {
    const { cloud, group } = this;
    const { instanceId } = member;
    if (member.state.startsWith("Warmed:")) return this.warmer.terminate(member, cause);
    const activity = this.begin(`Terminating EC2 instance: ${instanceId}`, cause, instanceId);
    member.waits = {};
    this.enter(member, "Terminating");
    void cloud.background(async () => {
      for (const arn of group.targetGroupArns) await deregister(cloud, arn, [{ Id: instanceId }]);
      const draining = () =>
        cloud.world.targets.some(({ id, groupArn }) => id === instanceId && group.targetGroupArns.includes(groupArn));
      await cloud.until(() => !draining());
      await this.runHooks(member, "autoscaling:EC2_INSTANCE_TERMINATING", "Terminating:Wait", activity);
      this.enter(member, "Terminating:Proceed");
      cloud.hosts.get(instanceId)!.terminate();
      await cloud.until(() => find(cloud.world.instances, instanceId).state === "terminated");
      group.members = group.members.filter((other) => other !== member);
      this.end(activity, "Successful");
      cloud.event("member", instanceId, "Terminated", group.name);
    });
    return activity;
  }

  private async reconcile(): Promise<void> {
    const { cloud, group } = this;
    const runs = (process: string) => !group.suspended.includes(process);
    const staying = () => group.members.filter((member) => !isLeaving(member));

    if (group.deleting) {
      for (const member of staying()) this.terminate(member, "the group was deleted");
      if (!group.members.length && !group.pool) cloud.world.groups.delete(group.name);
      return;
    }
    for (const member of staying().filter(({ state }) => state === "InService")) {
      // Any state but `running` is unhealthy at once; failed status checks wait for the grace period.
      const instance = find(cloud.world.instances, member.instanceId);
      const failsEbsCheck = /EBS/.test(group.request.HealthCheckType) && cloud.failsEbsCheck(instance.id);
      const fails = (cloud.failsStatusChecks(instance) || failsEbsCheck) && !this.inGracePeriod(member);
      if (runs("HealthCheck") && (instance.state !== "running" || fails)) member.healthy = false;
      if (!member.healthy && runs("ReplaceUnhealthy") && runs("Terminate")) {
        this.terminate(member, "an instance was taken out of service in response to a health check");
      }
    }
    if (group.desired !== this.size.desired)
      this.size = { desired: group.desired, actsFrom: cloud.clock.now() + cloud.timing.resize };
    if (cloud.clock.now() < this.size.actsFrom) return;
    // One at risk stays until its replacement is in service. [Auto Scaling guide, ec2-auto-scaling-capacity-rebalancing]
    const counted = () => staying().filter(({ atRisk }) => !atRisk || group.request.CapacityRebalance !== "true");
    const isReplaced = counted().filter(({ state }) => state === "InService").length >= group.desired;
    if ((counted().length > group.desired || (isReplaced && staying().length > group.desired)) && runs("Terminate")) {
      const member = staying().find(({ state }) => state === "InService" || !cloud.quirks.scaleInWaitsForHook);
      if (member) this.terminate(member, "an instance was taken out of service to meet the desired capacity");
    }
    if (counted().length < group.desired && runs("Launch") && cloud.clock.now() >= this.nextLaunch) await this.launch();
  }

  private async launch(): Promise<void> {
    const { cloud, group } = this;
    const warm = this.warmer.draw();
    if (warm === "later") return;
    const launched = warm
      ? {
          member: warm,
          activity: this.begin(
            `Launching a new EC2 instance from warm pool: ${warm.instanceId}`,
            SHORT,
            warm.instanceId,
          ),
        }
      : await this.startInstance("Launching a new EC2 instance");
    if (!launched) return void (this.nextLaunch = cloud.clock.now() + cloud.timing.relaunch);
    group.members.push(launched.member);
    this.enter(launched.member, "Pending");
    void cloud.background(() => this.bringIntoService(launched.member, launched.activity));
  }

  /** Undefined if the launch has failed. */
  async startInstance(description: string): Promise<{ member: Member; activity: Activity } | undefined> {
    const { cloud, group } = this;
    const activity = this.begin(description, SHORT);
    try {
      applyLaunchFaults(cloud, group);
      const template = find(cloud.world.templates, group.template.id);
      const templateVersion = versionNumber(template, group.template.version);
      const instance = await launch(cloud, this.place(this.mix(template.versions[templateVersion - 1]!.data)), {
        ...Object.fromEntries(group.propagated.map((key) => [key, group.tags[key]!])),
        "aws:autoscaling:groupName": group.name,
        ...templateTags(cloud.world, { LaunchTemplateId: template.id, Version: group.template.version }),
      });
      const member: Member = { instanceId: instance.id, state: "Pending", healthy: true, templateVersion, waits: {} };
      Object.assign(activity, { instanceId: instance.id, description: `${activity.description}: ${instance.id}` });
      return { member, activity };
    } catch (error) {
      // A pinned interface that is still held ends here. [terraform-aws-modules/terraform-aws-autoscaling#226]
      if (!(error instanceof AwsError)) throw error;
      this.end(activity, "Failed", `${error.detail} Launching EC2 instance failed.`);
      return undefined;
    }
  }

  /** The first of a mixed instances policy's types that has capacity. [API, InstancesDistribution] */
  private mix(data: Params): Params {
    const { request, zones } = this.group;
    if (!request.MixedInstancesPolicy) return data;
    const { LaunchTemplate, InstancesDistribution } = request.MixedInstancesPolicy;
    const types = list(LaunchTemplate.Overrides).map((override) => override.InstanceType);
    const type = types.find((it) => hasCapacity(this.cloud.world, it, zones[0]!)) ?? types[0] ?? data.InstanceType;
    const isSpot = InstancesDistribution?.OnDemandPercentageAboveBaseCapacity === "0";
    return { ...data, InstanceType: type, InstanceMarketOptions: isSpot ? { MarketType: "spot" } : undefined };
  }

  /** The template's data with the group's subnet or zone. */
  private place(data: Params): Params {
    const { subnetIds, zones, request, name } = this.group;
    const SubnetId = subnetIds[this.cloud.next(name) % subnetIds.length];
    const GroupName = request.PlacementGroup ?? data.Placement?.GroupName;
    const Placement = { ...data.Placement, GroupName, AvailabilityZone: SubnetId ? undefined : zones[0] };
    if (!data.NetworkInterface) return { ...data, Placement, SubnetId };
    const NetworkInterface = list(data.NetworkInterface).map((spec) => (SubnetId ? { ...spec, SubnetId } : spec));
    return { ...data, Placement, NetworkInterface };
  }

  private async bringIntoService(member: Member, activity: Activity): Promise<void> {
    const { cloud, group } = this;
    const instance = find(cloud.world.instances, member.instanceId);
    await cloud.until(() => instance.state !== "pending");
    if (!isLeaving(member)) await this.runHooks(member, "autoscaling:EC2_INSTANCE_LAUNCHING", "Pending:Wait", activity);
    if (isLeaving(member) || group.deleting)
      return this.end(activity, "Cancelled", "The instance was terminated before it was in service.");

    // An abandoned launch is cancelled, not failed. [Auto Scaling guide, tutorial-lifecycle-hook-instance-metadata]
    if (this.abandoned.has(member)) {
      this.end(
        activity,
        "Cancelled",
        "Instance failed to complete user's Lifecycle Action: Lifecycle Action was abandoned",
      );
      this.nextLaunch = cloud.clock.now() + cloud.timing.relaunch;
      return void this.terminate(member, "an instance was taken out of service in response to a launch failure");
    }
    member.inServiceSince = cloud.clock.now();
    this.end(activity, "Successful");
    this.enter(member, "InService");
    if (instance.state === "running")
      for (const arn of group.targetGroupArns) await register(cloud, arn, [{ Id: instance.id }]);
  }

  /** A hook holds a member until it is completed or times out, whatever becomes of the instance meanwhile. */
  async runHooks(
    member: Member,
    transition: Hook["transition"],
    state: Member["state"],
    activity: Activity,
    isWaived = () => this.group.deleting,
  ) {
    const { cloud, group } = this;
    const hooks = group.hooks.filter((hook) => hook.transition === transition);
    if (!hooks.length || isWaived()) return;
    for (const hook of hooks) this.heartbeat(member, hook);
    activity.status = "MidLifecycleAction";
    this.enter(member, state);
    await cloud.until(() => {
      if (member.state !== state || isWaived()) return true;
      for (const hook of hooks)
        if (member.waits[hook.name]! <= cloud.clock.now()) this.complete(member, hook.name, hook.defaultResult);
      return !Object.keys(member.waits).length;
    });
  }

  enter(member: Member, state: Member["state"]): void {
    member.state = state;
    this.cloud.event("member", member.instanceId, state, this.group.name);
  }

  begin(description: string, reason: string, instanceId?: string): Activity {
    const own = { id: randomUUID(), groupName: this.group.name, instanceId, startTime: this.cloud.now() };
    const activity: Activity = { ...own, description, cause: `At ${own.startTime} ${reason}.`, status: "InProgress" };
    this.cloud.world.activities.push(activity);
    return activity;
  }

  end(activity: Activity, status: Activity["status"], message?: string): void {
    Object.assign(activity, { status, message, endTime: this.cloud.now() });
  }
}
