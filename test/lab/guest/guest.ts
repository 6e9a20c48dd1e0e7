import { REAL_CLOCK } from "../clock";
import type { Machine } from "../hypervisor";
import type { NetworkInterface, Volume } from "../world";
import type { Disk } from "./disks";
import type { Metadata, MetadataFaults } from "./metadata";
import { succeeded, SYSTEM_PATH, type Result } from "./shell";
import { ADDRESSES, type Vpc } from "./vpc";

/** Times are in milliseconds, and `Infinity` means never. */
export interface GuestFaults extends MetadataFaults {
  bootDelay?: number;
  shutdownDelay?: number;
  linkDelay?: number;
  diskDelay?: number;
  xen?: boolean;
}

/** What the hypervisor lends to each of its guests. */
export interface Rack {
  vpc: Vpc;
  diskOf(volume: Volume): Promise<Disk>;
  /** For a failure that no caller is waiting for. */
  onError(error: unknown): void;
}

/** One instance, which boots its user data. */
export abstract class Guest {
  console = "";
  readonly faults: GuestFaults = {};
  readonly environment: Record<string, string> = {
    PATH: `/opt/lab:${SYSTEM_PATH}`,
    HOME: "/root",
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${ADDRESSES.metadata}`,
    AWS_ENDPOINT_URL: `http://${ADDRESSES.api}`,
    LAB_ECHO: ADDRESSES.echo,
  };
  metadata?: Metadata;
  /** The ENIs that metadata still lists, as they were before they were detached. */
  readonly detached: NetworkInterface[] = [];

  constructor(
    readonly machine: Machine,
    protected readonly rack: Rack,
  ) {}

  get id(): string {
    return this.machine.instance.id;
  }

  async run(script: string, timeoutMs?: number): Promise<string> {
    return succeeded(await this.tryRun(script, timeoutMs), script);
  }

  async waitForConsole(pattern: RegExp, { from = 0, timeoutMs = 120_000 } = {}): Promise<RegExpExecArray> {
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await REAL_CLOCK.tick()) {
      const match = pattern.exec(this.console.slice(from));
      if (match) return match;
    }
    throw new Error(`The console of ${this.id} never showed ${pattern}:\n${this.console}`);
  }

  async killAgent(): Promise<void> {
    await this.run("systemctl kill --signal=KILL --kill-who=main attach-eni");
  }

  /** Runs a bash script as root. */
  abstract tryRun(script: string, timeoutMs?: number): Promise<Result>;
  /** Returns the function that resumes. */
  abstract hang(): () => void;

  abstract powerOn(): Promise<void>;
  /** Boots a guest that `bootDelay` has held back. */
  abstract boot(): Promise<void>;
  abstract reboot(): Promise<void>;
  abstract shutDown(): Promise<void>;
  abstract powerOff(): Promise<void>;
  /** Cuts the power for good, and frees the root disk. */
  abstract discard(): Promise<void>;

  abstract attachInterface(eni: NetworkInterface): Promise<void>;
  abstract detachInterface(eni: NetworkInterface): Promise<void>;
  abstract attachVolume(volume: Volume): Promise<void>;
  /** False if the volume is mounted and may not be forced. */
  abstract detachVolume(volume: Volume, force: boolean): Promise<boolean>;

  protected print(text: string): void {
    this.console += text;
    this.machine.writeConsole(text);
  }
}
