/** A group's prepared instances. [Auto Scaling guide: ec2-auto-scaling-warm-pools, warm-pool-instance-lifecycle] */
import type { Activity, Member, WarmPool } from "../world";
import { type Cloud } from "./cloud";
import { find } from "./describe";
import type { Scaler } from "./scaling";

const isStaying = ({ state }: Member): boolean => !state.startsWith("Warmed:Terminating");
const isWarm = ({ state }: Member): boolean => state === "Warmed:Running" || state === "Warmed:Stopped";

export class Warmer {
  private nextLaunch = 0;
  /** When the group was first seen to lack an instance that the pool could give. */
  private wantedSince?: number;

  constructor(
    private readonly cloud: Cloud,
    private readonly scaler: Scaler,
  ) {}

  async reconcile(): Promise<void> {
    const { cloud } = this;
    const { group } = this.scaler;
    const { pool } = group;
    if (!pool) return;
    if (group.deleting) pool.deleting = true;
    if (pool.deleting && !pool.members.length) return void delete group.pool;

    const staying = pool.members.filter(isStaying);
    // So a group that is scaled to zero has more instances in its pool, not fewer. [API, PutWarmPool]
    const size = pool.deleting ? 0 : Math.max(pool.min, (pool.maxPrepared ?? group.max) - group.desired);
    for (const member of staying.slice(size)) this.terminate(member, "the warm pool was shrunk");
    for (const member of staying.filter((it) => isWarm(it) && !this.isHealthy(it)))
      this.terminate(member, "an instance failed a health check");
    if (staying.length >= size || cloud.clock.now() < this.nextLaunch) return;

    const launched = await this.scaler.startInstance("Launching a new EC2 instance into warm pool");
    if (!launched) return void (this.nextLaunch = cloud.clock.now() + cloud.timing.relaunch);
    pool.members.push(launched.member);
    this.scaler.enter(launched.member, "Warmed:Pending");
    void cloud.background(() => this.warm(pool, launched.member, launched.activity));
  }

  /** Takes a prepared instance out of the pool, once Auto Scaling has got round to it. Null: there is none. */
  draw(): Member | "later" | null {
    const { pool } = this.scaler.group;
    const member = pool && !pool.deleting && pool.members.find(isWarm);
    this.wantedSince = member ? (this.wantedSince ?? this.cloud.clock.now()) : undefined;
    if (!member) return null;
    if (this.cloud.clock.now() < this.wantedSince! + this.cloud.timing.warmStart) return "later";

    this.wantedSince = undefined;
    pool.members = pool.members.filter((other) => other !== member);
    if (member.state === "Warmed:Stopped") {
      // [EC2 API, Instance: the launch time is that of the last start]
      find(this.cloud.world.instances, member.instanceId).launchTime = this.cloud.now();
      this.cloud.hosts.get(member.instanceId)!.start();
    }
    return member;
  }

  terminate(member: Member, cause: string): Activity {
    const { cloud, scaler } = this;
    const { instanceId } = member;
    const pool = scaler.group.pool!;
    const activity = scaler.begin(`Terminating EC2 instance from warm pool: ${instanceId}`, cause, instanceId);
    member.waits = {};
    scaler.enter(member, "Warmed:Terminating");
    void cloud.background(async () => {
      const transition = "autoscaling:EC2_INSTANCE_TERMINATING";
      await scaler.runHooks(member, transition, "Warmed:Terminating:Wait", activity, () => pool.deleting);
      scaler.enter(member, "Warmed:Terminating:Proceed");
      cloud.hosts.get(instanceId)!.terminate();
      await cloud.until(() => find(cloud.world.instances, instanceId).state === "terminated");
      pool.members = pool.members.filter((other) => other !== member);
      scaler.end(activity, "Successful");
    });
    return activity;
  }

  private isHealthy({ instanceId, state, healthy }: Member): boolean {
    const instance = find(this.cloud.world.instances, instanceId);
    const expected = state === "Warmed:Running" ? "running" : "stopped";
    return healthy && instance.state === expected && !this.cloud.failsStatusChecks(instance);
  }

  private async warm(pool: WarmPool, member: Member, activity: Activity): Promise<void> {
    const { cloud, scaler } = this;
    const instance = find(cloud.world.instances, member.instanceId);
    await cloud.until(() => instance.state !== "pending");
    if (isStaying(member))
      await scaler.runHooks(member, "autoscaling:EC2_INSTANCE_LAUNCHING", "Warmed:Pending:Wait", activity);
    if (isStaying(member) && scaler.abandoned.has(member)) {
      this.nextLaunch = cloud.clock.now() + cloud.timing.relaunch;
      this.terminate(member, "a launch was abandoned");
    }
    if (isStaying(member) && pool.state === "Stopped") {
      scaler.enter(member, "Warmed:Pending:Proceed");
      cloud.hosts.get(instance.id)!.stop(false);
      await cloud.until(() => instance.state !== "stopping");
    }
    if (!isStaying(member)) return scaler.end(activity, "Cancelled");
    scaler.end(activity, "Successful");
    scaler.enter(member, `Warmed:${pool.state}`);
  }
}
