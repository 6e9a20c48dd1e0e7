import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { HttpProxy, Lab, ProxyOptions } from "..";
import type { Hypervisor, Machine } from "../hypervisor";
import { publicIpOf, type NetworkInterface, type Snapshot, type Volume } from "../world";
import { Client } from "./client";
import { Disk } from "./disks";
import type { Guest, Rack } from "./guest";
import { NamespaceGuest } from "./namespace-guest";
import { wayOut } from "./routes";
import { ADDRESSES, type Vpc } from "./vpc";

/** The hypervisor whose guests run their user data. */
export class Guests implements Hypervisor {
  readonly client: Client;
  /** Called before a guest first boots. */
  onLaunch: (guest: Guest) => void = () => {};
  /** Whether an ENI reaches the AWS APIs. */
  hasRoute: (eni: NetworkInterface) => boolean | Promise<boolean> = () => false;
  createGuest = (machine: Machine, rack: Rack): Guest => new NamespaceGuest(machine, rack);

  private lab!: Lab;
  private readonly guests = new Map<string, Guest>();
  /** By the id of a volume or of a snapshot. */
  private readonly disks = new Map<string, Promise<Disk>>();
  private readonly errors: unknown[] = [];
  private readonly onError = (error: unknown) => void this.errors.push(error);
  private readonly refresher = setInterval(() => this.vpc.refresh().catch(this.onError), 200).unref();
  private nextProxyPort = 3128;
  private closed = false;

  constructor(readonly vpc: Vpc) {
    this.client = new Client(vpc, (address) => this.toPrivate(address));
  }

  async connect(lab: Lab): Promise<void> {
    this.lab = lab;
    this.hasRoute = wayOut(lab);
    await this.vpc.serve(ADDRESSES.metadata, (request, response) => this.serveMetadata(request, response));
    await this.vpc.serve(ADDRESSES.api, (request, response) => this.serveApi(request, response).catch(this.onError));
    await this.vpc.serve(ADDRESSES.echo, ({ socket: { remoteAddress } }, response) => {
      const eni = this.vpc.interfaceAt(remoteAddress);
      response.end((eni && publicIpOf(lab.world, eni, remoteAddress)) ?? remoteAddress);
    });
  }

  get(instanceId: string): Guest {
    const guest = this.guests.get(instanceId);
    if (!guest) throw new Error(`${instanceId} has no guest (yet)`);
    return guest;
  }

  all(): Guest[] {
    return [...this.guests.values()];
  }

  /** The path of a volume's loop device. */
  async disk(volumeId: string): Promise<string> {
    return (await this.diskOf(this.lab.world.volumes.get(volumeId)!)).device;
  }

  /** A forward proxy to the lab that every guest reaches, also one that has no way out. */
  proxy(options: ProxyOptions = {}): Promise<HttpProxy> {
    const port = this.nextProxyPort++;
    const listen = async (server: Server) => {
      await this.vpc.listen(server, ADDRESSES.proxy, port);
      return `${ADDRESSES.proxy}:${port}`;
    };
    return this.lab.proxy(options, { listen, endpoint: `http://${ADDRESSES.api}` });
  }

  /** Drops every packet between the two. Resolves to the function that heals that. */
  async partition(one: Guest, other: Guest): Promise<() => Promise<unknown>> {
    const addressesOf = ({ machine }: Guest) => machine.interfaces().flatMap(({ privateIps }) => privateIps);
    const rules = addressesOf(one).flatMap((a) =>
      addressesOf(other).flatMap((b) => [`from ${a} to ${b}`, `from ${b} to ${a}`]),
    );
    const change = (verb: string) => this.vpc.run(rules.map((rule) => `ip rule ${verb} ${rule} blackhole`).join("\n"));
    await change("add");
    return () => change("delete");
  }

  async launch(machine: Machine): Promise<void> {
    if (this.closed) return;
    const guest = this.createGuest(machine, {
      vpc: this.vpc,
      diskOf: (volume) => this.diskOf(volume),
      onError: this.onError,
    });
    this.guests.set(guest.id, guest);
    this.onLaunch(guest);
    await guest.powerOn();
  }

  async start(machine: Machine): Promise<void> {
    this.of(machine)?.detached.splice(0);
    await this.of(machine)?.powerOn();
  }

  async reboot(machine: Machine): Promise<void> {
    await this.of(machine)?.reboot();
  }

  async stop(machine: Machine, force: boolean): Promise<void> {
    await (force ? this.of(machine)?.powerOff() : this.of(machine)?.shutDown());
  }

  async terminate(machine: Machine): Promise<void> {
    await this.of(machine)?.shutDown();
    await this.of(machine)?.discard();
  }

  async attachInterface(machine: Machine, eni: NetworkInterface): Promise<void> {
    await this.of(machine)?.attachInterface(eni);
  }

  async detachInterface(machine: Machine, eni: NetworkInterface): Promise<void> {
    const guest = this.of(machine);
    if (guest?.faults.metadataKeepsDetached) guest.detached.push(structuredClone(eni));
    await guest?.detachInterface(eni);
  }

  async attachVolume(machine: Machine, volume: Volume): Promise<void> {
    await this.of(machine)?.attachVolume(volume);
  }

  async detachVolume(machine: Machine, volume: Volume, force: boolean): Promise<boolean | void> {
    return this.of(machine)?.detachVolume(volume, force);
  }

  async resizeVolume(volume: Volume): Promise<void> {
    await (await this.disks.get(volume.id))?.resize(volume);
  }

  async snapshotVolume(volume: Volume, { id }: Snapshot): Promise<void> {
    const source = await this.diskOf(volume);
    this.disks.set(id, Disk.create(volume, source));
    await this.disks.get(id);
  }

  async probe(_machine: Machine, address: string, port: number): Promise<boolean> {
    return this.vpc.accepts(address, port);
  }

  async close(): Promise<void> {
    this.closed = true;
    clearInterval(this.refresher);
    await Promise.allSettled(this.all().map((guest) => guest.discard()));
    await this.vpc.close();
    await Promise.allSettled([...this.disks.values()].map(async (disk) => (await disk).close()));
    if (this.errors.length > 0) throw this.errors[0];
  }

  private of(machine: Machine): Guest | undefined {
    return this.closed ? undefined : this.guests.get(machine.instance.id);
  }

  private diskOf(volume: Volume): Promise<Disk> {
    const create = async () => Disk.create(volume, await this.disks.get(volume.snapshotId ?? ""));
    if (!this.disks.has(volume.id)) this.disks.set(volume.id, create());
    return this.disks.get(volume.id)!;
  }

  private toPrivate(address: string): string {
    for (const eni of this.lab.world.interfaces.values()) {
      const match = eni.privateIps.find((each) => publicIpOf(this.lab.world, eni, each) === address);
      if (match) return match;
    }
    return address;
  }

  /** Only the primary ENI is answered, so that the agent cannot come to rely on another. */
  private serveMetadata(request: IncomingMessage, response: ServerResponse): void {
    const attachment = this.vpc.interfaceAt(request.socket.remoteAddress)?.attachment;
    const metadata = attachment?.deviceIndex === 0 && this.guests.get(attachment.instanceId)?.metadata;
    if (metadata) metadata.handle(request, response);
    else request.socket.destroy();
  }

  private async serveApi(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const eni = this.vpc.interfaceAt(request.socket.remoteAddress);
    if (!this.closed && eni && (await this.hasRoute(eni))) await this.lab.handle(request, response);
    else request.socket.destroy();
  }
}
