import { randomUUID } from "node:crypto";
import type { Group, Member, NetworkInterface, Tags, Volume } from "../../lab";
import type { Guest, GuestFaults } from "../../lab/guest";
import { createGeneration } from "./generation";
import type { Rig } from "./rig";
import { DATA, LAUNCH_SECONDS, PORT } from "./specs";

export interface Launch {
  faults?: GuestFaults;
  environment?: Record<string, string>;
  tags?: Tags;
  /** Backdates the group, so that a test need not sit out the whole launch timeout. */
  secondsLeft?: number;
}

/** One server that Terraform has deployed. */
export class Server {
  /** Terraform's Auto Scaling group, which every later generation copies. */
  private readonly pattern: Group;
  private note?: string;

  constructor(
    private readonly rig: Rig,
    readonly tags: Tags,
  ) {
    this.pattern = structuredClone(this.groups.at(-1)!);
  }

  get name(): string {
    return this.tags["berth:server"]!;
  }

  get groups(): Group[] {
    return this.rig.lab.groups(this.tags);
  }

  get enis(): NetworkInterface[] {
    return this.rig.lab.interfaces(this.tags).filter(({ tags }) => tags["berth:interface"]);
  }

  get volumes(): Volume[] {
    return this.rig.lab.volumes(this.tags).filter(({ tags }) => tags["berth:volume"]);
  }

  get addresses(): string[] {
    return this.enis.flatMap(({ privateIps }) => privateIps);
  }

  get holders(): (string | undefined)[] {
    return [...this.enis, ...this.volumes].map(({ attachment }) => attachment?.instanceId);
  }

  /** The guest that is in service and holds everything. */
  get serving(): Guest | undefined {
    const members = this.groups.filter(({ desired }) => desired > 0).flatMap((group) => group.members);
    const member = members.find(({ state, healthy }) => state === "InService" && healthy);
    const whole = member && this.holders.every((holder) => holder === member.instanceId);
    return whole ? this.rig.guests.get(member.instanceId) : undefined;
  }

  groupOf({ machine }: Guest): Group {
    return this.rig.lab.world.groups.get(machine.instance.tags["aws:autoscaling:groupName"]!)!;
  }

  memberOf({ id }: Guest): Member | undefined {
    return this.groups.flatMap(({ members }) => members).find(({ instanceId }) => instanceId === id);
  }

  /** Creates the server's next Auto Scaling group, as an apply does, on the launch template as Terraform left it. */
  async launch(launch: Launch = {}): Promise<Guest> {
    const { tags, secondsLeft } = launch;
    const name = `${this.pattern.name}-${randomUUID().slice(0, 8)}`;
    const all: Tags = { "berth:revision": name.slice(-8), ...tags };
    if (secondsLeft) {
      all["berth:state:revived"] = new Date(Date.now() - (LAUNCH_SECONDS * 0.95 - secondsLeft) * 1000).toISOString();
    }

    const next = this.nextGuest(name, launch);
    const { id } = this.pattern.template;
    const template = { id, version: String(this.rig.lab.world.templates.get(id)!.versions.length) };
    await createGeneration(this.rig.lab, { ...this.pattern, name, template, pool: undefined }, all);
    return next;
  }

  /** The next guest that an Auto Scaling group launches, set up as asked. */
  nextGuest(group: string, { faults, environment }: Launch = {}): Promise<Guest> {
    let launched: Guest | undefined;
    this.rig.preparations.set(group, (guest) => {
      Object.assign(guest.faults, faults);
      Object.assign(guest.environment, environment);
      launched = guest;
    });
    // One that fails at once runs for less than a second.
    const booted = () => (launched?.machine.instance.state === "pending" ? undefined : launched);
    return this.rig.lab.waitFor(`an instance of ${group}`, booted);
  }

  /** Has Auto Scaling terminate the guest and launch another. */
  async recycle({ id }: Guest): Promise<void> {
    const params = { InstanceId: id, ShouldDecrementDesiredCapacity: false };
    await this.rig.lab.call("autoscaling", "TerminateInstanceInAutoScalingGroup", params);
  }

  /** Waits until the guest, or any, is in service; then a client must find it at every address, with the data. */
  async inService(expected?: Guest, timeoutMs?: number): Promise<Guest> {
    const { lab, guests } = this.rig;
    const guest = await lab
      .waitFor(
        `${expected?.id ?? "an instance"} to be in service`,
        () => {
          const { serving } = this;
          if (expected && /FAILED/.test(expected.console)) throw new Error(`${expected.id} failed`);
          return !expected || serving === expected ? serving : undefined;
        },
        timeoutMs,
      )
      .catch((error: Error) => {
        throw new Error(`${error.message}\n${this.consoles()}`);
      });
    for (const address of this.addresses) {
      await guests.client.waitForReply(address, PORT, { match: guest.id, timeoutMs: timeoutMs ?? 30_000 });
    }
    if (this.volumes.length > 0) await this.checkData(guest);
    return guest;
  }

  async replace(launch?: Launch): Promise<Guest> {
    return this.inService(await this.launch(launch));
  }

  /** Resolves to the failure's line, once Auto Scaling has let the instance go. */
  async abandoned(guest: Guest, timeoutMs?: number): Promise<string> {
    const [line] = await guest.waitForConsole(/FAILED.*\n/, { timeoutMs });
    // A group that the guest has deleted goes a moment after it.
    const isGone = () => !this.memberOf(guest) && !this.groupOf(guest)?.deleting;
    await this.rig.lab.waitFor(`${guest.id} to go`, isGone, timeoutMs);
    return line;
  }

  /** Deletes every Auto Scaling group but the guest's, and waits until their instances have let go of everything. */
  async clear(keep?: Guest): Promise<void> {
    const { lab } = this.rig;
    const kept = keep && this.groupOf(keep);
    for (const { name } of this.groups.filter((group) => group !== kept)) {
      await lab.call("autoscaling", "DeleteAutoScalingGroup", { AutoScalingGroupName: name, ForceDelete: true });
    }
    await lab.waitFor("old groups to go", () => this.groups.every((group) => group === kept));
    await lab.waitFor("a release", () => this.holders.every((holder) => !holder || holder === keep?.id));
  }

  /** Leaves one group with one instance in service, whatever the last test did. */
  async reset(): Promise<Guest> {
    const { serving } = this;
    await this.clear(serving);
    return serving ? this.inService(serving) : this.replace();
  }

  /** Whether the thing belongs to this server or to one of its peers. */
  isInGroup({ tags }: { tags: Tags }): boolean {
    return Object.entries(this.tags).every(([key, value]) => key === "berth:server" || tags[key] === value);
  }

  /** Waits until the guest's agent has published this state. */
  async reported(guest: Guest, state: string): Promise<void> {
    const isSaid = () => this.groupOf(guest).tags["berth:state:health"]?.startsWith(`${guest.id} ${state} `);
    await this.rig.lab.waitFor(`${guest.id} to report ${state}`, isSaid);
  }

  consoles(): string {
    const own = this.rig.guests.all().filter(({ machine }) => this.isInGroup(machine.instance));
    // An injected fault of the API makes a line at every call.
    const story = ({ console }: Guest) => console.replace(/.*waiting for (Describe|http).*\n/g, "").slice(-3000);
    return own
      .filter(({ machine }, index) => index >= own.length - 3 || machine.instance.state !== "terminated")
      .map((guest) => `--- ${guest.id} ${guest.machine.instance.tags["berth:server"]}\n${story(guest)}`)
      .join("\n");
  }

  /** Reads back what the last guest wrote, and writes anew without a sync: only a clean unmount keeps that. */
  private async checkData(guest: Guest): Promise<void> {
    const reply = await this.rig.guests.client.get(this.addresses[0]!, PORT, "/note", 30_000);
    if (this.note && reply?.body !== this.note) throw new Error(`Wrote ${this.note}, read ${JSON.stringify(reply)}`);
    this.note = randomUUID();
    await guest.run(`mountpoint -q ${DATA} && printf ${this.note} >${DATA}/note`);
  }
}
