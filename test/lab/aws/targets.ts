/** moto keeps the target groups. The lab keeps who is registered, and in what health. */
import { interfacesOf, type NetworkInterface, type Params, type Target, type World } from "../world";
import type { Actions, Cloud } from "./cloud";
import { allListeners } from "./deletes";
import { list, refuse } from "./wire";

const ELB = "elasticloadbalancing";

async function findGroup(cloud: Cloud, arn: string): Promise<Params> {
  const { TargetGroups } = await cloud.moto.call(ELB, "DescribeTargetGroups");
  const group = list(TargetGroups).find(({ TargetGroupArn }) => TargetGroupArn === arn);
  return group ?? refuse("TargetGroupNotFound", `Target groups '${arn}' not found`);
}

const findTarget = (world: World, groupArn: string, id: string, port: number): Target | undefined =>
  world.targets.find((target) => target.groupArn === groupArn && target.id === id && target.port === port);

/** An instance target is reached at the primary address of its primary interface. [ALB guide, target groups] */
function interfaceOf(world: World, id: string, vpcId: string): NetworkInterface | undefined {
  if (id.startsWith("i-")) return interfacesOf(world, id)[0];
  return [...world.interfaces.values()].find((eni) => eni.vpcId === vpcId && eni.privateIps.includes(id));
}

function enter(cloud: Cloud, target: Target, state: Target["state"]): void {
  if (target.state === state) return;
  target.state = state;
  cloud.event("target", target.id, state, target.groupArn);
}

function remove(cloud: Cloud, target: Target): void {
  if (!cloud.world.targets.includes(target)) return;
  cloud.world.targets = cloud.world.targets.filter((other) => other !== target);
  cloud.event("target", target.id, "removed", target.groupArn);
}

/** Checks a target for as long as it is registered, as though a load balancer used every target group. */
async function watch(cloud: Cloud, target: Target, vpcId: string): Promise<void> {
  const { world, hypervisor } = cloud;
  const registered = () => world.targets.includes(target) && target.state !== "draining";
  await cloud.sleep(Math.max(cloud.timing.registration, cloud.timing.healthCheck));
  for (; registered(); await cloud.sleep(cloud.timing.healthCheck)) {
    const byInstance = target.id.startsWith("i-");
    const eni = interfaceOf(world, target.id, vpcId);
    const machine =
      eni?.attachment?.state === "attached" ? cloud.hosts.get(eni.attachment.instanceId)!.machine : undefined;
    const up = machine?.instance.state === "running" && !machine.instance.impaired;
    const passes =
      up && (await (hypervisor.probe?.(machine, byInstance ? eni!.privateIps[0]! : target.id, target.port) ?? true));
    if (!registered()) return;
    const state = byInstance ? world.instances.get(target.id)!.state : "running";
    if (state === "terminated") return remove(cloud, target);
    enter(cloud, target, passes ? "healthy" : state === "running" ? "unhealthy" : "unused");
  }
}

/** [ELB API, RegisterTargets] */
export async function register(cloud: Cloud, groupArn: string, targets: Params[]): Promise<void> {
  const { world } = cloud;
  const group = await findGroup(cloud, groupArn);
  for (const { Id } of targets) {
    if (Id.startsWith("i-") !== (group.TargetType === "instance")) {
      refuse("ValidationError", `'${Id}' is not a valid target for a group of type ${group.TargetType}`);
    }
    if (Id.startsWith("i-") && world.instances.get(Id)?.state !== "running") {
      refuse("InvalidTarget", `The following targets are not in a running state and cannot be registered: '${Id}'`);
    }
  }
  for (const { Id: id, Port = group.Port } of targets) {
    const known = findTarget(world, groupArn, id, Number(Port));
    if (known && known.state !== "draining") continue;
    const target: Target = { groupArn, id, port: Number(Port), state: "initial" };
    world.targets = [...world.targets.filter((other) => other !== known), target];
    cloud.event("target", id, "initial", groupArn);
    void cloud.background(() => watch(cloud, target, group.VpcId));
  }
}

/** An absent target is no error, and an idle one drains for the whole delay. [ELB API, DeregisterTargets; ALB guide] */
export async function deregister(cloud: Cloud, groupArn: string, targets: Params[]): Promise<void> {
  const group = await findGroup(cloud, groupArn);
  const { Attributes } = await cloud.moto.call(ELB, "DescribeTargetGroupAttributes", { TargetGroupArn: groupArn });
  const seconds = list(Attributes).find(({ Key }) => Key === "deregistration_delay.timeout_seconds")?.Value ?? 300;
  for (const { Id, Port = group.Port } of targets) {
    const target = findTarget(cloud.world, groupArn, Id, Number(Port));
    if (!target || target.state === "draining") continue;
    enter(cloud, target, "draining");
    void cloud.background(async () => {
      await cloud.sleep(seconds * cloud.timing.second);
      remove(cloud, target);
    });
  }
}

const REASONS: Record<string, string> = {
  initial: "Elb.RegistrationInProgress",
  unhealthy: "Target.FailedHealthChecks",
  unused: "Target.InvalidState",
  draining: "Target.DeregistrationInProgress",
};

export const targetActions: Actions = {
  RegisterTargets: ({ TargetGroupArn, Targets }, { cloud }) =>
    register(cloud, TargetGroupArn, list(Targets)).then(() => ({})),
  DeregisterTargets: ({ TargetGroupArn, Targets }, { cloud }) =>
    deregister(cloud, TargetGroupArn, list(Targets)).then(() => ({})),

  async DescribeTargetHealth({ TargetGroupArn, Targets }, { cloud, world }) {
    const group = await findGroup(cloud, TargetGroupArn);
    const registered = world.targets.filter(({ groupArn }) => groupArn === TargetGroupArn);
    const asked: Params[] = Targets || registered.map(({ id, port }) => ({ Id: id, Port: port }));
    const TargetHealthDescriptions = asked.map(({ Id, Port = group.Port }) => {
      const State = findTarget(world, TargetGroupArn, Id, Number(Port))?.state;
      const TargetHealth = State
        ? { State, Reason: REASONS[State] }
        : { State: "unused", Reason: "Target.NotRegistered" };
      return { HealthCheckPort: Port, Target: { Id, Port }, TargetHealth };
    });
    return { TargetHealthDescriptions };
  },

  // A target group that a listener or a rule forwards to cannot be deleted. [ELB API, DeleteTargetGroup]
  async DeleteTargetGroup({ TargetGroupArn }, { cloud, world, forward }) {
    const listeners = await allListeners(cloud);
    const rules = listeners.map(({ ListenerArn }) => cloud.moto.query(ELB, "DescribeRules", { ListenerArn }));
    const users = [JSON.stringify(listeners), ...(await Promise.all(rules)).map(({ body }) => body)];
    if (users.some((text) => text.includes(TargetGroupArn))) {
      refuse("ResourceInUse", `Target group '${TargetGroupArn}' is currently in use by a listener or a rule`);
    }
    const reply = await forward();
    if (!reply.errorCode)
      for (const target of world.targets) if (target.groupArn === TargetGroupArn) remove(cloud, target);
    return reply;
  },
};
