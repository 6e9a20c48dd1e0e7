import { textOf } from "../../../src/terraform";
import type { Call, Group, Instance, Lab } from "../../lab";
import { isRead } from "../../lab/record";
import type { Guest, Guests } from "../../lab/guest";
import { observe } from "./observe";
import { DATA, PORT } from "./specs";

const FAILURE = /berth: FAILED at step \w+: .+: .+\. Fix: .+\.$/m;

/**
 * Watches for a breach of what the agent promises, from the lab's own state rather than from what the agent says:
 * in service only when whole; one owner; no data lost; no stranger touched; loud failures and no leaked credential.
 */
export class Promises {
  private breaches: string[] = [];
  /** By ENI or volume id: the instances that have had it, in order. */
  private readonly owners = new Map<string, string[]>();
  private readonly formatted = new Map<string, string>();
  private readonly judged = new Set<string>();
  private eventsSeen: number;

  constructor(
    private readonly lab: Lab,
    private readonly guests: { all(): Pick<Guest, "id" | "console" | "machine">[] },
  ) {
    this.eventsSeen = lab.events.length;
    for (const { id } of guests.all()) this.judged.add(id);
    observe(lab, { caller: "instance" }, (call) => this.note(call));
  }

  private note(call: Call): void {
    const { caller, action, params } = call;
    const { world } = this.lab;
    const instance = world.instances.get(caller)!;
    const stranger = isRead(action) ? undefined : this.strangerIn(call, instance);
    if (stranger) this.breach(`${caller} called ${action} on ${stranger}, which is another deployment's`);
    if (action === "DetachNetworkInterface") {
      const eni = this.lab.interfaces().find(({ attachment }) => attachment?.id === params.AttachmentId);
      const holder = eni && world.instances.get(eni.attachment!.instanceId)!;
      if (holder && !this.isLeaving(holder)) this.breach(`${caller} took ${eni.id} from ${holder.id}, which stays`);
    }
    if (action === "DetachVolume" && (params.Force === "true" || params.InstanceId !== caller)) {
      this.breach(`${caller} tore ${params.VolumeId} from ${params.InstanceId}`);
    }
    if (this.isEntry(call) && !this.isLeaving(instance)) {
      const lacking = this.identityOf(instance).filter(({ attachment }) => attachment?.instanceId !== caller);
      if (lacking.length > 0) this.breach(`${caller} entered service without ${lacking.map(({ id }) => id)}`);
    }
  }

  /** The first name or id among a call's parameters that belongs to another deployment than the caller's. */
  private strangerIn({ params }: Call, { tags }: Instance): string | undefined {
    const { groups, instances, interfaces, volumes } = this.lab.world;
    const enis = this.lab.interfaces();
    return JSON.stringify(params)
      .split('"')
      .find((word) => {
        const eni = enis.find((it) => it.attachment?.id === word || it.privateIps.includes(word));
        const named = groups.get(word) ?? instances.get(word) ?? interfaces.get(word) ?? volumes.get(word) ?? eni;
        const deployment = named?.tags["berth:deployment"];
        return deployment !== undefined && deployment !== tags["berth:deployment"];
      });
  }

  /** Holds a launch hook's completion while a client tries every address, and the mounts are looked at. */
  async inspect(call: Call, guests: Guests): Promise<void> {
    if (!this.isEntry(call)) return;
    const instance = this.lab.world.instances.get(call.caller)!;
    const problems: string[] = [];
    for (const part of this.identityOf(instance)) {
      if ("privateIps" in part) {
        for (const address of part.privateIps) {
          const reply = await guests.client.get(address, PORT, "/", 10_000);
          if (!reply?.body.includes(instance.id)) problems.push(`no reply from ${address}`);
        }
      } else {
        const mounted = await guests
          .get(instance.id)
          .run(`mountpoint ${DATA}`)
          .catch(() => undefined);
        if (!mounted) problems.push(`${DATA} not mounted`);
      }
    }
    if (problems.length > 0 && !this.isLeaving(instance))
      this.breach(`${instance.id} entered service with ${problems}`);
  }

  /** The breaches since the last time. */
  collect(): string[] {
    this.readEvents();
    this.readConsoles();
    return this.breaches.splice(0);
  }

  private readEvents(): void {
    for (const { kind, id, state, of = "" } of this.lab.events.slice(this.eventsSeen)) {
      if (kind === "volume" && state === "forced") this.breach(`${id} was forced off ${of}`);
      if (state !== "attaching") continue;
      const owners = this.owners.get(id) ?? [];
      const agents = owners.filter((owner) => this.lab.world.instances.get(owner)!.tags["berth:group"]);
      if (agents.includes(of) && agents.at(-1) !== of) this.breach(`${id} went back to ${of}: ${agents}`);
      this.owners.set(id, [...owners, of]);
    }
    this.eventsSeen = this.lab.events.length;
  }

  private readConsoles(): void {
    const abandoning = this.lab.calls.filter(
      ({ caller, action, params }) =>
        action === "DeleteAutoScalingGroup" ||
        (params.LifecycleActionResult === "ABANDON" && params.InstanceId === caller),
    );
    for (const { id, console, machine } of this.guests.all()) {
      if (this.judged.has(id)) continue;
      if (machine.instance.state === "terminated") this.judged.add(id);
      if (Object.values(machine.credentials ?? {}).some((secret) => console.includes(secret))) {
        this.breach(`${id} logged a credential`);
      }
      if (abandoning.some(({ caller }) => caller === id) && !FAILURE.test(console)) {
        this.breach(`${id} abandoned its launch without saying why:\n${console}`);
      }
      const crash = /.*(attach-eni: the command|(attach-eni|agent|stand-ins.sh): line \d+|unbound variable).*/.exec(
        console,
      );
      if (crash) this.breach(`${id} crashed: ${crash[0]}`);
      for (const [, volume] of console.matchAll(/\((vol-\w+)\) is blank/g)) {
        if ((this.formatted.get(volume!) ?? id) !== id) this.breach(`${id} formatted ${volume} again`);
        this.formatted.set(volume!, id);
      }
    }
  }

  /** What the instance was launched with. A part that replaces one of those has the same tags. */
  private identityOf({ tags, userData }: Instance) {
    const own = { "berth:deployment": tags["berth:deployment"]!, "berth:server": tags["berth:server"]! };
    return [...this.lab.interfaces(own), ...this.lab.volumes(own)].filter(
      (part) => (part.tags["berth:interface"] ?? part.tags["berth:volume"]) && textOf(userData).includes(part.id),
    );
  }

  private isLeaving({ id, state, tags }: Instance): boolean {
    const group: Group | undefined = this.lab.world.groups.get(tags["aws:autoscaling:groupName"] ?? "");
    const member = group?.members.find(({ instanceId }) => instanceId === id);
    if (state === "shutting-down" || state === "terminated") return true;
    return !!group && !!member && (group.desired === 0 || !member.healthy || member.state.startsWith("Terminating"));
  }

  /** A spare ends the same hook to enter its pool. */
  private isEntry({ caller, action, params }: Call): boolean {
    const isSpare = this.lab.groups().some(({ pool }) => pool?.members.some(({ instanceId }) => instanceId === caller));
    return (
      action === "CompleteLifecycleAction" &&
      params.LifecycleHookName === "berth-launch" &&
      params.LifecycleActionResult === "CONTINUE" &&
      !isSpare
    );
  }

  breach(text: string): void {
    this.breaches.push(text);
  }
}
