import { setTimeout as sleep } from "node:timers/promises";
import { RebootInstancesCommand } from "@aws-sdk/client-ec2";
import { DeregisterTargetsCommand, RegisterTargetsCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import { type Aws, hideTag, showTag } from "../aws";
import { UserError } from "../errors";
import { TAG } from "../protocol";
import {
  type GroupStatus,
  type InstanceStatus,
  lastStartIn,
  readConsole,
  readStatus,
  type ServerStatus,
} from "../status";
import { Halt } from "../takedown/halt";
import { ask, type Wish } from "../takedown/request";
import { setTag } from "../takedown/tags";
import { OutdatedError } from "../terraform/upgrade";

const POLL_MS = 2000;

/** One instance of one server, as AWS last showed it. */
export class Subject {
  private constructor(
    private readonly aws: Aws,
    public group: GroupStatus,
    public server: ServerStatus,
    public instance: InstanceStatus,
    private readonly signal: AbortSignal,
  ) {}

  static async find(
    aws: Aws,
    names: { group: string; server: string; deployment?: string },
    signal: AbortSignal,
  ): Promise<Subject> {
    const { groups, outdated } = await readStatus(aws, { group: names.group });
    // A server without an id may be one of this deployment's, and would be missing from its budget.
    if (outdated.length > 0) throw new OutdatedError(outdated);
    const group = chooseDeployment(groups, names, aws.region);
    const server = group.servers.find(({ name }) => name === names.server);
    if (!server) {
      const choices = group.servers.map(({ name }) => name).join(", ");
      throw new UserError(`${group.name} has no server named ${names.server}. Name one of: ${choices}.`);
    }
    if (!server.instance) throw new Halt(`${server.name} has no instance. berth status says why.`);
    return new Subject(aws, group, server, server.instance, signal);
  }

  get works(): boolean {
    const { state, agent = "ready", silent } = this.instance;
    return state === "running" && !silent && (agent === "ready" || agent === "healthy");
  }

  get wayBack(): string {
    return `berth maintain ${this.group.name} ${this.server.name} --end`;
  }

  ask(wish: Wish): Promise<string | undefined> {
    return ask(this.aws, this.instance, wish, this.signal);
  }

  /** Resolves to whether its agent has started again in time. */
  async reboot(seconds: number): Promise<boolean> {
    const { id } = this.instance;
    const lastStart = async (): Promise<string | undefined> => lastStartIn(await readConsole(this.aws, id));
    const before = await lastStart();
    await this.aws.ec2.send(new RebootInstancesCommand({ InstanceIds: [id] }));
    return this.until(async () => ((await lastStart()) ?? before) !== before, seconds).finally(() => this.lookAgain());
  }

  /** Looks again and again, and resolves to whether the condition came true in time. */
  async until(condition: () => boolean | Promise<boolean>, seconds: number): Promise<boolean> {
    for (const deadline = Date.now() + seconds * 1000; !(await condition()); await this.lookAgain()) {
      if (Date.now() > deadline) return false;
    }
    return true;
  }

  async lookAgain(): Promise<GroupStatus> {
    await sleep(POLL_MS, undefined, { signal: this.signal });
    const { groups } = await readStatus(this.aws, { group: this.group.name });
    const group = groups.find(({ deployment }) => deployment === this.group.deployment);
    const server = group?.servers.find(({ instance }) => instance?.id === this.instance.id);
    if (!group || !server?.instance) {
      throw new Halt(`${this.instance.id} is being replaced, which ends its maintenance. Run berth status.`);
    }
    [this.group, this.server, this.instance] = [group, server, server.instance];
    return group;
  }

  /** Resolves to whether its agent can learn of it. */
  async hold(): Promise<boolean> {
    const { id, autoScalingGroup } = this.instance;
    if (!autoScalingGroup) return showTag(this.aws, id, TAG.maintenance, id);
    await setTag(this.aws, autoScalingGroup, TAG.maintenance, id);
    return true;
  }

  async release(): Promise<void> {
    const { id, autoScalingGroup: home } = this.instance;
    await (home ? setTag(this.aws, home, TAG.maintenance, undefined) : hideTag(this.aws, id, TAG.maintenance));
  }

  async setRegistered(isWanted: boolean): Promise<void> {
    for (const { arn, id, port, state } of this.server.targets) {
      const input = { TargetGroupArn: arn, Targets: [{ Id: id, Port: port }] };
      if (isWanted) await this.aws.elb.send(new RegisterTargetsCommand(input));
      else if (state !== "unregistered") await this.aws.elb.send(new DeregisterTargetsCommand(input));
    }
  }
}

function chooseDeployment(
  groups: readonly GroupStatus[],
  { group: name, deployment: start = "" }: { group: string; deployment?: string },
  region: string,
): GroupStatus {
  if (groups.length === 0) {
    throw new UserError(`There is no Berth group named ${name} in ${region}. berth status lists those that there are.`);
  }
  const [only, ...others] = groups.filter(({ deployment = "" }) => deployment.startsWith(start));
  if (!only || others.length > 0) {
    const choices = groups.map(({ deployment, vpcId }) => `${deployment} (${vpcId})`);
    throw new UserError(`Say which ${name} is meant. Pass --deployment with one of: ${choices.join(", ")}.`);
  }
  return only;
}
