import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AwsError } from "../aws/wire";
import type { GuestFaults } from "../guest/guest";
import { Metadata } from "../guest/metadata";
import type { Machine } from "../hypervisor";
import { AgentProcess } from "./agent-process";
import type { Fleet } from "./fleet";
import { fetchAgent } from "./loader";
import { requestsOf } from "./requests";
import { confine } from "./sandbox";
import type { VirtualClock } from "./virtual-clock";

/** Gives a script's exit status. Only `step-down` is told of the new peers. */
export type Script = (newPeers?: string) => number | Promise<number>;

type ScriptName = "prepare" | "start" | "stop" | "step-down" | "reload" | "validate" | "health-check" | "ready-check";

/** These two are the agent's unit's. */
const RESTART_MS = 5000;
const FINAL_STATUS = 78;
/** After so long, EC2 cuts the power of an instance that ignores a shutdown. */
const HUNG_SHUTDOWN_MS = 240_000;

/** An instance that is nothing but its agent. Links, disks and the user's service are a few flags. */
export class SimulatedGuest {
  console = "";
  readonly faults: GuestFaults = {};
  /** What the spec's scripts do. Their text is never run. */
  readonly scripts: Record<ScriptName, Script> = {
    prepare: () => this.after(20_000, 0),
    start: async () => {
      await this.sleep(2000);
      this.isStarted = this.hasPower;
      return 0;
    },
    stop: () => {
      this.isStarted = false;
      return this.after(2000, 0);
    },
    "step-down": () => this.after(1000, 0),
    reload: () => 0,
    validate: () => (this.validate(this.files) ? 1 : 0),
    "health-check": () => (this.isStarted && !this.isSick ? 0 : 1),
    "ready-check": () => (this.isReady ? 0 : 1),
  };
  /** What the agent has put in place, by path. */
  readonly files = new Map<string, string>();
  /** What the validate script finds wrong with these files, if anything. */
  validate: (files: ReadonlyMap<string, string>) => string | false | undefined = () => undefined;
  /** Where the service listens while it works. */
  ports = ["tcp/8080"];
  isStarted = false;
  /** The service fails its health check and its clients, however often it is started. */
  isSick = false;
  isReady = true;
  /** A process of the service has a volume open, whether or not it is healthy. */
  isRecovering = false;
  hasPower = false;
  /** The guests whose packets do not reach it. */
  readonly cutOffFrom = new Set<SimulatedGuest>();

  // These hold the ids of interfaces and volumes.
  readonly links = new Set<string>();
  readonly configured = new Set<string>();
  readonly disks = new Set<string>();
  readonly mounts = new Set<string>();

  metadata?: Metadata;
  /** Stands for the socket on which it answers its spare. */
  listener?: object;
  readonly clock: VirtualClock;
  private readonly root: string;
  private readonly processes = new Set<AgentProcess>();
  private frozen?: Promise<void>;
  private hasAgent = false;
  /** Changes with each boot and shutdown, which ends what the last one began. */
  private era = 0;

  constructor(
    readonly machine: Machine,
    readonly fleet: Fleet,
  ) {
    this.clock = fleet.clock;
    this.root = join(fleet.folder, this.id);
  }

  get id(): string {
    return this.machine.instance.id;
  }

  get isFrozen(): boolean {
    return this.frozen !== undefined;
  }

  /** Whether a client gets a reply by this interface. */
  answersOn(eni: string): boolean {
    return this.isStarted && !this.isSick && !this.frozen && this.configured.has(eni);
  }

  reaches(other: SimulatedGuest): boolean {
    return other.hasPower && !other.frozen && !this.cutOffFrom.has(other) && !other.cutOffFrom.has(this);
  }

  readState(name: string): string {
    return readFileSync(join(this.root, "var/lib/berth", name), "utf8");
  }

  /** A pause of something on the guest, which a freeze prolongs. */
  async sleep(ms: number): Promise<void> {
    await this.clock.sleep(ms);
    await this.thawed();
  }

  /** For a script that takes so long, and ends with this status. */
  after(ms: number, status: number): Promise<number> {
    return this.sleep(ms).then(() => status);
  }

  async waitForConsole(pattern: RegExp, { from = 0, timeoutMs = 3600_000 } = {}): Promise<RegExpExecArray> {
    for (const deadline = this.clock.now() + timeoutMs; this.clock.now() < deadline; await this.clock.idle()) {
      const match = pattern.exec(this.console.slice(from));
      if (match) return match;
    }
    throw new Error(`The console of ${this.id} never showed ${pattern}:\n${this.console}`);
  }

  /** Returns the function that resumes. */
  hang(): () => void {
    let thaw = (): void => {};
    const frozen = (this.frozen ??= new Promise((resolve) => (thaw = resolve)));
    return () => {
      if (this.frozen === frozen) this.frozen = undefined;
      thaw();
    };
  }

  killAgent(): void {
    for (const process of this.processes) process.kill();
  }

  /** As `systemctl stop attach-eni`. Returns the function that starts it again. */
  stopAgent(): () => void {
    const era = ++this.era;
    this.killAgent();
    return () => void this.supervise(era).catch(this.fleet.onError);
  }

  async reboot(): Promise<void> {
    await this.shutDown();
    const { era } = this;
    await this.clock.sleep(30_000);
    if (era === this.era && this.machine.instance.state === "running") this.powerOn();
  }

  powerOn(): void {
    const { machine, faults, clock } = this;
    this.hasPower = true;
    this.metadata = new Metadata(machine, faults, [], clock);
    for (const { id } of machine.interfaces()) this.links.add(id);
    for (const { id } of machine.volumes()) this.disks.add(id);
    rmSync(join(this.root, "run"), { recursive: true, force: true });
    for (const folder of ["run", "var/lib/berth"]) mkdirSync(join(this.root, folder), { recursive: true });
    this.supervise(++this.era).catch(this.fleet.onError);
  }

  async shutDown(): Promise<void> {
    const era = ++this.era;
    if (this.frozen) await Promise.race([this.frozen, this.clock.sleep(HUNG_SHUTDOWN_MS)]);
    if (this.hasPower && this.hasAgent && !this.frozen) {
      this.killAgent();
      this.listener = undefined;
      await this.clock.sleep(0);
      if (era === this.era) await Promise.race([this.run("stop"), this.clock.sleep(HUNG_SHUTDOWN_MS)]);
    }
    if (era === this.era) this.powerOff();
  }

  powerOff(): void {
    this.era++;
    this.killAgent();
    Object.assign(this, { hasPower: false, isStarted: false, frozen: undefined, listener: undefined });
    for (const set of [this.links, this.configured, this.disks, this.mounts]) set.clear();
  }

  /** Shows the guest a link or a disk that has been attached, after the delay that its faults name. */
  plug(devices: Set<string>, id: string, delay = 0): void {
    const isAttached = () => [...this.machine.interfaces(), ...this.machine.volumes()].some((it) => it.id === id);
    if (delay < Infinity) void this.clock.sleep(delay).then(() => this.hasPower && isAttached() && devices.add(id));
  }

  unplug(id: string): void {
    for (const set of [this.links, this.configured, this.disks, this.mounts]) set.delete(id);
  }

  sayAlive(): void {
    const { era } = this;
    void this.sleep(0).then(() => era === this.era && this.run("pulse"));
  }

  /** Each sleeper wakes by a timer of its own, or they would race. */
  private thawed(): Promise<void> | undefined {
    return this.frozen?.then(() => this.clock.sleep(0));
  }

  private print(text: string): void {
    this.console += text;
    this.machine.writeConsole(text);
  }

  private async supervise(era: number): Promise<void> {
    const { bootDelay = 0 } = this.faults;
    if (bootDelay === Infinity) return;
    for (await this.sleep(bootDelay); era === this.era; await this.sleep(RESTART_MS)) {
      if (!(this.hasAgent ||= await this.install())) continue;
      await this.sleep(0);
      if (era !== this.era) return;
      const status = await this.run("run");
      if (era === this.era) this.print(`systemd: attach-eni exited with ${status}\n`);
      if (status === 0 || status === FINAL_STATUS) return;
    }
  }

  private async install(): Promise<boolean> {
    const agent = await fetchAgent(this.machine).catch((error) => {
      if (!(error instanceof AwsError)) throw error;
    });
    if (agent) writeFileSync(join(this.root, "agent"), confine(this.fleet.alter(agent)));
    return !!agent;
  }

  private async run(verb: "run" | "stop" | "pulse"): Promise<number> {
    const { clock, root, fleet } = this;
    const requests = requestsOf(this);
    const around = {
      clock,
      root,
      path: fleet.path,
      onError: fleet.onError,
      random: fleet.random,
      print: (text: string) => this.print(text),
      thawed: () => this.thawed(),
    };
    const process = new AgentProcess(verb, around, (request, words) => requests[request]!(...words));
    this.processes.add(process);
    const status = await process.exited;
    this.processes.delete(process);
    return status;
  }
}
