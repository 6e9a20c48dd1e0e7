import { randomBytes } from "node:crypto";
import type { Machine } from "../hypervisor";
import { addressOf, allMembersOf, interfacesOf, publicIpOf, volumesOf } from "../world";
import type { Instance, InstanceState, NetworkInterface, Volume } from "../world";
import { ACCOUNT_ID, newId, REGION, type Cloud } from "./cloud";

/** Addresses from the ranges that are set aside for documentation (RFC 5737). */
export function newPublicIp(cloud: Cloud): string {
  const n = cloud.next("public address");
  return `${["203.0.113", "198.51.100", "192.0.2"][Math.floor(n / 254) % 3]}.${(n % 254) + 1}`;
}

/** One instance's power and attachments: everything that takes time after the API has said yes. */
export class Host {
  readonly machine: Machine;
  /** While set, a shutdown hangs. */
  stuck = false;
  private skipsShutdown = false;
  private launched = false;
  private powered = false;
  private booting = Promise.resolve();
  private stopping = Promise.resolve();
  private readonly forced = new WeakSet<object>();

  constructor(
    private readonly cloud: Cloud,
    private readonly instance: Instance,
  ) {
    const { world } = cloud;
    const secret = (bytes: number) => randomBytes(bytes).toString("base64");
    const accessKeyId = `ASIA${randomBytes(8).toString("hex").toUpperCase()}`;
    this.machine = {
      instance,
      region: REGION,
      accountId: ACCOUNT_ID,
      get userData() {
        return Buffer.from(instance.userData, "base64");
      },
      credentials: instance.profileArn
        ? { accessKeyId, secretAccessKey: secret(30), sessionToken: secret(200) }
        : undefined,
      interfaces: () => interfacesOf(world, instance.id),
      volumes: () => volumesOf(world, instance.id).filter((volume) => !volume.root),
      publicIp: (eni, privateIp) => publicIpOf(world, eni, privateIp),
      targetLifecycleState() {
        const group = world.groups.get(instance.tags["aws:autoscaling:groupName"] ?? "");
        const member = group && allMembersOf(group).find(({ instanceId }) => instanceId === instance.id);
        if (!member) return undefined;
        const isLeaving = member.state.includes("Terminating");
        if (member.state.startsWith("Warmed:")) return `Warmed:${isLeaving ? "Terminated" : group.pool!.state}`;
        return isLeaving ? "Terminated" : "InService";
      },
      writeConsole: (text) => void (instance.console += text),
      powerOff: () =>
        instance.request.InstanceInitiatedShutdownBehavior === "terminate" ? this.terminate() : this.stop(false),
      call: (service, action, params = {}) => cloud.call(instance.id, service, action, params),
      request: (service, action, params) => cloud.request(instance.id, service, action, params),
    };
  }

  start(): void {
    const { cloud, machine } = this;
    this.enter("pending");
    // A lent address is not replaced while the instance has several interfaces. [EC2 guide, using-instance-addressing]
    const [primary, second] = machine.interfaces();
    if (primary?.wantsPublicIp && !second && !addressOf(cloud.world, primary))
      primary.lentPublicIp = newPublicIp(cloud);

    this.booting = cloud.background(async () => {
      await cloud.sleep(cloud.timing.boot);
      if (this.instance.state !== "pending") return;
      const first = !this.launched;
      this.launched = this.powered = true;
      await (first ? cloud.hypervisor.launch?.(machine) : cloud.hypervisor.start?.(machine));
      if (this.instance.state === "pending") this.enter("running");
    });
  }

  reboot(): void {
    void this.cloud.background(async () => this.cloud.hypervisor.reboot?.(this.machine));
  }

  stop(force: boolean): void {
    const { cloud, instance } = this;
    if (instance.state !== "running" && !(force && instance.state === "stopping")) return;
    if (instance.state === "running") this.enter("stopping");
    this.stopping = cloud.background(async () => {
      await cloud.until(() => force || !this.stuck || instance.state !== "stopping");
      if (instance.state !== "stopping") return;
      if (this.powered) await cloud.hypervisor.stop?.(this.machine, force);
      this.powered = false;
      if (!force) await cloud.sleep(cloud.timing.shutdown);
      if (instance.state !== "stopping") return;
      for (const eni of this.machine.interfaces()) delete eni.lentPublicIp;
      this.enter("stopped");
    });
  }

  /** AWS names no moment at which an instance lets go, so it holds on through `shutting-down` and a little longer. */
  terminate({ skipOsShutdown = false } = {}): void {
    const { cloud, instance } = this;
    if (skipOsShutdown && instance.state !== "terminated") {
      this.skipsShutdown = true;
      void cloud.background(() => this.booting.then(() => cloud.hypervisor.stop?.(this.machine, true)));
    }
    if (instance.state === "shutting-down" || instance.state === "terminated") return;
    this.enter("shutting-down");
    void cloud.background(async () => {
      await Promise.all([this.booting, this.stopping]);
      await cloud.until(() => !this.stuck || this.skipsShutdown);
      if (this.launched) await cloud.hypervisor.terminate?.(this.machine);
      this.powered = false;
      await cloud.sleep(this.skipsShutdown ? cloud.timing.hardShutdown : cloud.timing.shutdown);
      this.enter("terminated");
      await cloud.sleep(cloud.timing.release);
      for (const volume of volumesOf(cloud.world, instance.id)) this.release("volume", volume);
      for (const eni of this.machine.interfaces()) this.releaseInterface(eni);
    });
  }

  attachInterface(eni: NetworkInterface, deviceIndex: number, atLaunch?: { deleteOnTermination: boolean }): string {
    const common = { instanceId: this.instance.id, time: this.cloud.now(), deleteOnTermination: false, ...atLaunch };
    eni.attachment = { id: newId("eni-attach"), deviceIndex, state: atLaunch ? "attached" : "attaching", ...common };
    this.attach("interface", eni, () => this.cloud.hypervisor.attachInterface?.(this.machine, eni));
    return eni.attachment.id;
  }

  attachVolume(volume: Volume, device: string, atLaunch?: { deleteOnTermination: boolean }): void {
    const common = { instanceId: this.instance.id, time: this.cloud.now(), deleteOnTermination: false, ...atLaunch };
    volume.attachment = { device, state: atLaunch ? "attached" : "attaching", ...common };
    this.attach("volume", volume, () => this.cloud.hypervisor.attachVolume?.(this.machine, volume));
  }

  detachInterface(eni: NetworkInterface, force: boolean): void {
    this.detach("interface", eni, force, () => this.cloud.hypervisor.detachInterface?.(this.machine, eni));
  }

  detachVolume(volume: Volume, force: boolean): void {
    this.detach("volume", volume, force, (forced) =>
      this.cloud.hypervisor.detachVolume?.(this.machine, volume, forced),
    );
  }

  private attach(kind: "interface" | "volume", device: NetworkInterface | Volume, plug: () => unknown): void {
    const { cloud } = this;
    const attachment = device.attachment!;
    cloud.event(kind, device.id, attachment.state, this.instance.id);
    if (attachment.state === "attached") return;
    // A machine that boots in the meantime finds the device by itself.
    const hot = this.powered;
    void cloud.background(async () => {
      await cloud.sleep(cloud.timing.attach);
      const current = () => device.attachment === attachment && attachment.state === "attaching";
      if (hot && this.powered && current()) await plug();
      if (!current()) return;
      attachment.state = "attached";
      cloud.event(kind, device.id, "attached", this.instance.id);
    });
  }

  /** Without Force a detach needs the guest's help. [EC2 API, DetachNetworkInterface and DetachVolume] */
  private detach(
    kind: "interface" | "volume",
    device: NetworkInterface | Volume,
    force: boolean,
    unplug: (force: boolean) => Promise<boolean | void> | undefined,
  ): void {
    const { cloud, instance } = this;
    const attachment = device.attachment!;
    if (force) this.forced.add(attachment);
    if (attachment.state === "detaching" || attachment.state === "busy") return;
    attachment.state = "detaching";
    cloud.event(kind, device.id, "detaching", instance.id);
    void cloud.background(async () => {
      const cutsAtOnce = kind === "interface" && force && this.powered && cloud.quirks.detachCutsLinkAtOnce;
      if (cutsAtOnce) await unplug(true);
      await cloud.sleep(cloud.timing.detach);
      if (cloud.quirks.terminationHoldsDetach && ["shutting-down", "terminated"].includes(instance.state)) return;
      while (device.attachment === attachment && this.powered && !cutsAtOnce) {
        const forced = this.forced.has(attachment);
        const hung = instance.impaired || (this.stuck && instance.state !== "running");
        if ((forced || !hung) && (await unplug(forced)) !== false) break;
        if (kind === "volume") attachment.state = "busy";
        await cloud.sleep(100);
      }
      if (device.attachment !== attachment) return;
      delete device.attachment;
      const torn = kind === "volume" && this.powered && this.forced.has(attachment);
      cloud.event(kind, device.id, torn ? "forced" : "detached", instance.id);
    });
  }

  /** DeleteOnTermination counts for any attachment, also of something that Terraform believes it owns. [EC2 guide] */
  private release(kind: "interface" | "volume", device: NetworkInterface | Volume): void {
    const { deleteOnTermination } = device.attachment!;
    delete device.attachment;
    if (deleteOnTermination) this.cloud.world[`${kind}s`].delete(device.id);
    this.cloud.event(kind, device.id, deleteOnTermination ? "deleted" : "detached", this.instance.id);
  }

  private releaseInterface(eni: NetworkInterface): void {
    delete eni.lentPublicIp;
    if (eni.attachment!.deleteOnTermination)
      for (const ip of eni.privateIps) delete addressOf(this.cloud.world, eni, ip)?.association;
    this.release("interface", eni);
  }

  private enter(state: InstanceState): void {
    this.instance.state = state;
    this.instance.postedConsole = this.instance.console;
    this.cloud.event("instance", this.instance.id, state);
  }
}
