import type { Instance, NetworkInterface, Params, Snapshot, Volume } from "./world";

/** One instance as its hypervisor sees it: all that a metadata service needs. The object is the same in every call. */
export interface Machine {
  /** Live: state, tags and type follow the API. */
  readonly instance: Instance;
  readonly region: string;
  readonly accountId: string;
  /** As sent: still gzipped, if it was. */
  readonly userData: Buffer;
  /** Absent without an instance profile. Calls signed with them are recorded as this instance's. */
  readonly credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken: string };
  /** Now, by device index; includes those that are `attaching` or `detaching`. */
  interfaces(): NetworkInterface[];
  /** Now, without the root disk. */
  volumes(): Volume[];
  publicIp(eni: NetworkInterface, privateIp?: string): string | undefined;
  /** For `autoscaling/target-lifecycle-state`; undefined outside a group. */
  targetLifecycleState(): "InService" | "Terminated" | `Warmed:${"Running" | "Stopped" | "Terminated"}` | undefined;
  /** Appends to what GetConsoleOutput returns. */
  writeConsole(text: string): void;
  /** The guest shut itself down. */
  powerOff(): void;
  /** Calls the API as this instance, with its faults and rules, but without HTTP. */
  call(service: string, action: string, params?: Params): Promise<Params>;
  /** The same with parameters of the wire's form. It may be throttled, and the result's values need not be strings. */
  request(service: string, action: string, params: Params): Promise<Params>;
}

/**
 * Backs instances with guests. The API shows the state in between (`pending`, `stopping`, `attaching`, ...) until the
 * promise settles. A rejection is a fault of the lab, and `lab.stop()` throws it.
 */
export interface Hypervisor {
  /** Powers on for the first time, with `machine.interfaces()`. Resolves without waiting for the user data. */
  launch?(machine: Machine): Promise<void>;
  /** Powers on again, with whatever is attached by now. */
  start?(machine: Machine): Promise<void>;
  reboot?(machine: Machine): Promise<void>;
  /** Shuts down and lets go of every link and disk. `force` cuts the power, and may come while a clean stop hangs. */
  stop?(machine: Machine, force: boolean): Promise<void>;
  /** Shuts down, unless stopped already, and discards the guest. No detach calls follow. */
  terminate?(machine: Machine): Promise<void>;

  // These four are called only while the machine has power.
  attachInterface?(machine: Machine, eni: NetworkInterface): Promise<void>;
  detachInterface?(machine: Machine, eni: NetworkInterface): Promise<void>;
  attachVolume?(machine: Machine, volume: Volume): Promise<void>;
  /** False: the guest has it mounted. The lab shows `busy` and asks again. */
  detachVolume?(machine: Machine, volume: Volume, force: boolean): Promise<boolean | void>;

  resizeVolume?(volume: Volume): Promise<void>;
  /** Keeps what the disk holds now, for the volumes that are made from this snapshot. */
  snapshotVolume?(volume: Volume, snapshot: Snapshot): Promise<void>;
  /** A load balancer's health check. Without it, every address of a running instance passes. */
  probe?(machine: Machine, address: string, port: number): Promise<boolean>;
  /** The lab is stopping: discard every guest. */
  close?(): Promise<void>;
}
