import { createHash, randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { Clock } from "../clock";
import type { Hypervisor } from "../hypervisor";
import type { Moto } from "../moto";
import { Recorder, type LabEvent } from "../record";
import type { Quirks, Timing } from "../timing";
import { emptyWorld, type Instance, type Params, volumesOf, type World } from "../world";
import type { Host } from "./host";
import type { Reply } from "./wire";

export const REGION = "us-east-1";
export const ACCOUNT_ID = "123456789012";

export interface Request {
  cloud: Cloud;
  /** The live world, or its past for a stale read. */
  world: World;
  /** Hands the request to moto as it came. */
  forward(): Promise<Reply>;
}

/** The actions of one service that the lab answers or guards. moto gets the rest. */
export type Actions = Record<string, (params: Params, request: Request) => Params | Reply | Promise<Params | Reply>>;

export const newId = (prefix: string): string => `${prefix}-0${randomBytes(8).toString("hex")}`;

/** What the actions share: the state, the record and the clock. */
export class Cloud {
  readonly world = emptyWorld();
  readonly recorder: Recorder;
  readonly hosts = new Map<string, Host>();
  /** Faults of the lab itself or of its hypervisor. */
  readonly failures: unknown[] = [];
  /** Called after every change of state. */
  onChange = (): void => {};
  /** An API call without HTTP. The front supplies it. */
  call!: (caller: string, service: string, action: string, params: Params) => Promise<Params>;
  /** The same, but throttled like one over HTTP, and with the result as the lab holds it and not as text. */
  request!: Cloud["call"];
  private readonly stopping = new AbortController();
  private readonly counters = new Map<string, number>();

  constructor(
    readonly moto: Moto,
    readonly hypervisor: Hypervisor,
    readonly timing: Timing,
    readonly quirks: Quirks,
    readonly clock: Clock,
    private readonly seed: string,
  ) {
    this.recorder = new Recorder(clock);
    setMaxListeners(0, this.stopping.signal);
  }

  /** As AWS writes a time. */
  now(): string {
    return new Date(this.clock.now()).toISOString();
  }

  /** Agents break ties by these, so they follow from the seed. */
  newInstanceId(): string {
    const hash = createHash("sha256").update(`${this.seed} ${this.next("instance")}`);
    return `i-0${hash.digest("hex").slice(0, 16)}`;
  }

  event(kind: LabEvent["kind"], id: string, state: string, of?: string): void {
    this.recorder.event({ kind, id, state, of });
    this.onChange();
  }

  failsStatusChecks({ impaired, impairedAt = 0 }: Instance): boolean {
    return impaired && this.clock.now() >= impairedAt + this.timing.statusCheck;
  }

  /** [EC2 API, InstanceStatus: AttachedEbsStatus] */
  failsEbsCheck(instanceId: string): boolean {
    const volumes = volumesOf(this.world, instanceId);
    return volumes.some(({ impairedAt = Infinity }) => this.clock.now() >= impairedAt + this.timing.statusCheck);
  }

  /** 0, 1, 2, ... for each name. */
  next(name: string): number {
    const value = this.counters.get(name) ?? 0;
    this.counters.set(name, value + 1);
    return value;
  }

  /** Rejects when the lab stops, which ends whatever was waiting. */
  sleep(ms: number): Promise<void> {
    return this.clock.sleep(ms, this.stopping.signal);
  }

  async tick(): Promise<void> {
    await this.clock.tick();
    this.stopping.signal.throwIfAborted();
  }

  async until(condition: () => unknown): Promise<void> {
    while (!condition()) await this.tick();
  }

  background(work: () => Promise<unknown>): Promise<void> {
    return work().then(
      () => {},
      (error) => void (this.stopping.signal.aborted || this.failures.push(error)),
    );
  }

  stop(): void {
    this.stopping.abort();
    this.clock.stop();
  }
}
