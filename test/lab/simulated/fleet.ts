import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Hypervisor, Machine } from "../hypervisor";
import type { NetworkInterface, Volume } from "../world";
import { SimulatedGuest } from "./guest";
import { linkPrograms } from "./sandbox";
import type { VirtualClock } from "./virtual-clock";

/** The hypervisor of simulated guests. */
export class Fleet implements Hypervisor {
  /** Called before a guest first boots: the place to set its `scripts` and `faults`. */
  onLaunch = (guest: SimulatedGuest): unknown => guest;
  /** Changes the text of each agent before it runs. */
  alter = (agent: string): string => agent;
  readonly folder = mkdtempSync(join(tmpdir(), "berth-fleet-"));
  readonly path = linkPrograms(join(this.folder, "bin"));
  private readonly guests = new Map<string, SimulatedGuest>();
  private readonly failures: unknown[] = [];
  private dice: number;

  constructor(
    readonly clock: VirtualClock,
    seed: string,
  ) {
    this.dice = createHash("sha256").update(seed).digest().readUInt32BE();
  }

  /** From 0 up to 1, by the linear congruence of Numerical Recipes. */
  readonly random = (): number => (this.dice = (Math.imul(this.dice, 1664525) + 1013904223) >>> 0) / 2 ** 32;

  readonly onError = (error: unknown): void => void this.failures.push(error);

  get(instanceId: string): SimulatedGuest {
    const guest = this.guests.get(instanceId);
    if (!guest) throw new Error(`${instanceId} has not booted`);
    return guest;
  }

  /** With those that have been terminated. */
  all(): SimulatedGuest[] {
    return [...this.guests.values()];
  }

  /** The guest whose eth0 has this address. */
  at(address: string): SimulatedGuest | undefined {
    return this.all().find(({ machine }) => machine.interfaces()[0]?.privateIps[0] === address);
  }

  /** The guest that serves a client by this interface. */
  answering({ id, attachment }: NetworkInterface): SimulatedGuest | undefined {
    const guest = this.guests.get(attachment?.instanceId ?? "");
    return guest?.answersOn(id) ? guest : undefined;
  }

  async launch(machine: Machine): Promise<void> {
    const guest = new SimulatedGuest(machine, this);
    this.guests.set(guest.id, guest);
    this.onLaunch(guest);
    guest.powerOn();
  }

  async start(machine: Machine): Promise<void> {
    this.of(machine).powerOn();
  }

  reboot(machine: Machine): Promise<void> {
    return this.of(machine).reboot();
  }

  async stop(machine: Machine, force: boolean): Promise<void> {
    return force ? this.guests.get(machine.instance.id)?.powerOff() : this.of(machine).shutDown();
  }

  terminate(machine: Machine): Promise<void> {
    return this.of(machine).shutDown();
  }

  async attachInterface(machine: Machine, { id }: NetworkInterface): Promise<void> {
    const guest = this.of(machine);
    guest.plug(guest.links, id, guest.faults.linkDelay);
  }

  async detachInterface(machine: Machine, { id }: NetworkInterface): Promise<void> {
    this.of(machine).unplug(id);
  }

  async attachVolume(machine: Machine, { id }: Volume): Promise<void> {
    const guest = this.of(machine);
    guest.plug(guest.disks, id, guest.faults.diskDelay);
  }

  async detachVolume(machine: Machine, { id }: Volume, force: boolean): Promise<boolean> {
    const guest = this.of(machine);
    if (guest.mounts.has(id) && !force) return false;
    guest.unplug(id);
    return true;
  }

  async probe(machine: Machine, address: string): Promise<boolean> {
    const eni = machine.interfaces().find(({ privateIps }) => privateIps.includes(address));
    return !!eni && !!this.answering(eni);
  }

  async close(): Promise<void> {
    for (const guest of this.guests.values()) guest.powerOff();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
    if (this.failures.length > 0) throw this.failures[0];
  }

  private of(machine: Machine): SimulatedGuest {
    return this.get(machine.instance.id);
  }
}
