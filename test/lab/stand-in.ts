import { setTimeout as delay } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { AwsError, list } from "./aws/wire";
import { scriptsOf } from "./guest/user-data";
import type { Hypervisor, Machine } from "./hypervisor";
import type { Params, Tags } from "./world";

type Verdict = "CONTINUE" | "ABANDON" | "HANG" | void;

export interface StandInOptions {
  /** Runs first, as a preparation would: a failure here takes nothing from the predecessor. */
  boot?(machine: Machine): Verdict | Promise<Verdict>;
  /** Runs once the server has its interfaces and volumes, as a health check would. */
  prove?(machine: Machine): Verdict | Promise<Verdict>;
  /** True detaches the interfaces before the termination hook ends, as the agent does. Otherwise the termination frees them. */
  letsGo?: boolean;
}

const tagsOf = ({ tagSet }: Params): Tags => Object.fromEntries(list(tagSet).map(({ key, value }) => [key, value]));

/**
 * Plays the agent's happy path through the API, for tests that only concern Terraform. It runs no user data and proves
 * nothing about the real agent. Outside an Auto Scaling group it only accepts files that change in place.
 */
export function standInAgent(options: StandInOptions = {}): Hypervisor {
  const closing = new AbortController();
  const failures: unknown[] = [];
  return {
    async launch(machine) {
      const noteFailure = (error: unknown) => {
        if (!closing.signal.aborted && machine.instance.state === "running") failures.push(error);
      };
      acceptFiles(machine, closing.signal).catch(noteFailure);
      if (machine.instance.tags["aws:autoscaling:groupName"])
        new StandIn(machine, options, closing.signal).run().catch(noteFailure);
    },
    async close() {
      closing.abort();
      if (failures.length) throw failures[0];
    },
  };
}

async function acceptFiles(machine: Machine, signal: AbortSignal): Promise<void> {
  const { instance } = machine;
  if (![...scriptsOf(machine.userData).values()].some((script) => script.includes("\nLIVE_FILES=true\n"))) return;
  const Name = `/berth/${instance.tags["berth:deployment"]}/gate`;
  const Body = JSON.stringify({ Status: "SUCCESS", UniqueId: instance.tags["berth:server"] });
  for (let answered; instance.state !== "terminated"; await delay(500, undefined, { signal })) {
    const gate = (await machine.call("ssm", "GetParameter", { Name }).catch(() => undefined))?.Parameter.Value;
    if (gate && gate !== answered)
      await machine.call("s3", "SignalHandle", { Handle: (answered = gate).split("/").at(-1), Body });
  }
}

class StandIn {
  private readonly id: string;
  private readonly groupName: string;
  private readonly server: Params[];
  private nextSign = Infinity;

  constructor(
    private readonly machine: Machine,
    private readonly options: StandInOptions,
    private readonly signal: AbortSignal,
  ) {
    const { id, tags } = machine.instance;
    this.id = id;
    this.groupName = tags["aws:autoscaling:groupName"]!;
    this.server = ["berth:group", "berth:server"].map((key) => ({ Name: `tag:${key}`, Value: [tags[key] ?? ""] }));
  }

  async run(): Promise<void> {
    await this.until(async () => this.machine.instance.state === "running");
    const leaving = () => this.machine.targetLifecycleState() === "Terminated";
    let verdict = await this.options.boot?.(this.machine);
    if (!verdict || verdict === "CONTINUE") {
      await this.until(async () => leaving() || (await this.take()));
      verdict = await this.options.prove?.(this.machine);
    }
    const registrations = this.registrations();
    if (!leaving() && verdict !== "HANG") {
      if (verdict !== "ABANDON") {
        await this.until(() => this.targets("RegisterTargets", registrations));
        await this.until(() => this.reportReady());
      }
      await this.until(() => this.complete("LAUNCHING", verdict || "CONTINUE"));
    }
    await this.until(async () => {
      if (Date.now() > this.nextSign) this.giveSignOfLife();
      return leaving();
    });
    await this.until(() => this.targets("DeregisterTargets", registrations));
    if (this.options.letsGo) await this.until(() => this.letGo());
    await this.until(() => this.complete("TERMINATING", "CONTINUE"));
  }

  /** One round of claiming. True once everything is here. */
  private async take(): Promise<boolean> {
    const { machine, id } = this;
    const Filters = this.server.map(({ Name, Value }) => ({ Name, Values: Value }));
    const groups = list(
      (await machine.call("autoscaling", "DescribeAutoScalingGroups", { Filters })).AutoScalingGroups,
    );
    const own = groups.find((group) => group.AutoScalingGroupName === this.groupName);
    const isNamesake = ({ Key, Value }: Params) => Key === "berth:deployment" && Value !== machine.instance.tags[Key];
    for (const { AutoScalingGroupName, CreatedTime, DesiredCapacity, Tags } of groups) {
      if (list(Tags).some(isNamesake)) continue;
      if (CreatedTime >= own?.CreatedTime || DesiredCapacity === "0") continue;
      await machine.call("autoscaling", "UpdateAutoScalingGroup", {
        AutoScalingGroupName,
        MinSize: 0,
        DesiredCapacity: 0,
      });
    }

    const enis = list(
      (await machine.call("ec2", "DescribeNetworkInterfaces", { Filter: this.server, MaxResults: 1000 }))
        .networkInterfaceSet,
    ).filter((eni) => tagsOf(eni)["berth:interface"] && this.wants(eni.networkInterfaceId));
    for (const eni of enis.filter(({ attachment }) => !attachment)) {
      const DeviceIndex = tagsOf(eni)["berth:device-index"];
      await machine.call("ec2", "AttachNetworkInterface", {
        NetworkInterfaceId: eni.networkInterfaceId,
        InstanceId: id,
        DeviceIndex,
      });
    }
    const volumes = list((await machine.call("ec2", "DescribeVolumes", { Filter: this.server })).volumeSet).filter(
      (volume) => tagsOf(volume)["berth:volume"] && this.wants(volume.volumeId),
    );
    for (const [i, { volumeId, attachmentSet }] of volumes.entries()) {
      const Device = `/dev/sd${"fghijklmnop"[i]}`;
      if (!attachmentSet) await machine.call("ec2", "AttachVolume", { VolumeId: volumeId, InstanceId: id, Device });
    }
    const attachments = [...enis.map((eni) => eni.attachment), ...volumes.map((volume) => volume.attachmentSet[0])];
    return attachments.every((attachment) => attachment?.instanceId === id && attachment.status === "attached");
  }

  /** Without this, the commands would call the server silent. */
  private async reportReady(): Promise<boolean> {
    const group = { ResourceType: "auto-scaling-group", ResourceId: this.groupName, PropagateAtLaunch: false };
    const report = { Key: "berth:state:health", Value: `${this.id} ready ${Math.floor(Date.now() / 1000)}` };
    await this.machine.call("autoscaling", "CreateOrUpdateTags", { Tags: [{ ...group, ...report }] });
    this.giveSignOfLife();
    return true;
  }

  private giveSignOfLife(): void {
    this.machine.writeConsole(`${new Date().toISOString().slice(0, 19)}Z berth: state=ready every=60\n`);
    this.nextSign = Date.now() + 60_000;
  }

  /** One round of detaching. True once only eth0 is left. */
  private async letGo(): Promise<boolean> {
    const attachments = this.machine.interfaces().map(({ attachment }) => attachment!);
    for (const { id, deviceIndex, state } of attachments) {
      if (deviceIndex === 0 || state !== "attached") continue;
      await this.machine.call("ec2", "DetachNetworkInterface", { AttachmentId: id, Force: true });
    }
    return attachments.length === 1;
  }

  /** While an interface is replaced, two carry its tags. User data that names any ids says which is meant. */
  private wants(id: string): boolean {
    const { userData } = this.machine;
    const text = (userData[0] === 0x1f ? gunzipSync(userData) : userData).toString();
    return text.includes(id) || !/\beni-[0-9a-f]{17}/.test(text);
  }

  private registrations(): Params[] {
    return this.machine.interfaces().flatMap(({ tags, privateIps }) =>
      Object.keys(tags)
        .filter((key) => key.startsWith("berth:target:"))
        .map((key) => tags[key]!.split(" "))
        .map(([TargetGroupArn, Port, type]) => ({
          TargetGroupArn,
          Targets: [{ Id: type === "instance" ? this.id : privateIps[0], Port }],
        })),
    );
  }

  private async targets(action: string, registrations: Params[]): Promise<boolean> {
    for (const params of registrations) {
      await this.machine.call("elasticloadbalancing", action, params).catch((error) => {
        if (error.code !== "TargetGroupNotFound") throw error;
      });
    }
    return true;
  }

  private async complete(transition: string, LifecycleActionResult: string): Promise<boolean> {
    const group = { AutoScalingGroupName: this.groupName };
    const { LifecycleHooks } = await this.machine.call("autoscaling", "DescribeLifecycleHooks", group);
    if (transition === "LAUNCHING" && this.machine.targetLifecycleState() === "Terminated") return true;
    for (const { LifecycleHookName } of list(LifecycleHooks).filter((hook) =>
      hook.LifecycleTransition.endsWith(transition),
    )) {
      const params = { ...group, LifecycleHookName, InstanceId: this.id, LifecycleActionResult };
      await this.machine.call("autoscaling", "CompleteLifecycleAction", params);
    }
    return true;
  }

  /** Tries again after any refusal, for as long as the instance lives. */
  private async until(attempt: () => Promise<boolean>): Promise<void> {
    const refused = (error: unknown) => (error instanceof AwsError ? false : Promise.reject(error));
    while (!(await attempt().catch(refused))) {
      await delay(200, undefined, { signal: this.signal });
      if (!["pending", "running"].includes(this.machine.instance.state)) throw new Error(`${this.id} is gone`);
    }
  }
}
