import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { findTools, type Tools, type ToolSet } from "../../scripts/tools";
import { ACCOUNT_ID, Cloud, newId, REGION } from "./aws/cloud";
import { find } from "./aws/describe";
import { Front } from "./aws/front";
import { loadModels } from "./aws/members";
import type { RateLimit } from "./aws/throttle";
import { createCertificate } from "./certificate";
import { type Clock, REAL_CLOCK } from "./clock";
import { addCrowd, type CrowdOptions } from "./crowd";
import type { Fault } from "./faults";
import {
  createNetwork,
  createTargetGroup,
  type Network,
  type NetworkOptions,
  type TargetGroupOptions,
} from "./fixtures";
import type { Hypervisor } from "./hypervisor";
import { Moto } from "./moto";
import { withDistinctPlanTimes } from "./plan-times";
import { start, type Running } from "./process";
import { shareProvider, type SharedProvider } from "./provider";
import { HttpProxy, type ProxyOptions, type ProxySite } from "./proxy";
import type { Call, LabEvent, Span } from "./record";
import { PROFILES, type Quirks, type Timing } from "./timing";
import { Workspace } from "./workspace";
import type { Group, Image, Instance, NetworkInterface, Params, Tags, Volume, World } from "./world";

export interface LabOptions {
  hypervisor?: Hypervisor;
  /** What `timing`, `quirks` and `providerPauses` start from. Default: "fast". */
  profile?: keyof typeof PROFILES;
  timing?: Partial<Timing>;
  quirks?: Partial<Quirks>;
  /** Which Terraform and which provider. Default: "main". */
  tools?: ToolSet;
  /** False starts no provider: for tests without Terraform, or whose commands must start their own. */
  sharedProvider?: boolean;
  /** True keeps the provider's pauses between polls, such as 10 s before it first looks at a new instance. */
  providerPauses?: boolean;
  /** Default: the machine's. */
  clock?: Clock;
  /** Fixes the ids of instances. */
  seed?: string;
  /** A lab in which nothing runs. This one starts with a copy of its world and borrows its moto, one lab at a time. */
  copyOf?: Lab;
}

/** Where a command that goes by the lab's clock asks for a pause. */
const CLOCK_PATH = "/lab-clock";

const PROVIDER_BLOCK = `provider "aws" {\n  region = "${REGION}"\n}\n`;

/** The provider's own switch for tests. Outside its test suite nothing is replayed: it only polls without sleeping. */
const NO_PAUSES = { VCR_MODE: "REPLAY_ONLY", VCR_PATH: "unused" };

export class Lab {
  readonly region = REGION;
  readonly accountId = ACCOUNT_ID;
  readonly tools: Tools;
  readonly endpoint: string;
  readonly env: NodeJS.ProcessEnv;
  readonly world: World;
  readonly timing: Timing;
  readonly quirks: Quirks;
  readonly clock: Clock;
  readonly calls: Call[];
  readonly events: LabEvent[];
  readonly handle: RequestListener;
  private readonly dir = mkdtempSync(join(tmpdir(), "berth-lab-"));
  private readonly front: Front;
  private readonly children: Running[] = [];
  private readonly proxies: HttpProxy[] = [];
  private provider?: SharedProvider;

  static async start(options: LabOptions = {}): Promise<Lab> {
    const tools = await findTools(options.tools ?? "main");
    const profile = PROFILES[options.profile ?? "fast"];
    const timing = { ...profile.timing, ...options.timing };
    const quirks = { ...profile.quirks, ...options.quirks };
    if (quirks.replySeed !== undefined) loadModels();
    const { hypervisor = {}, clock = REAL_CLOCK, seed = randomUUID(), copyOf } = options;
    const moto = copyOf?.cloud.moto ?? (await Moto.start(tools.moto));
    moto.onRequest = (reply) => clock.hold(reply);
    const cloud = new Cloud(moto, hypervisor, timing, quirks, clock, seed);
    if (copyOf) Object.assign(cloud.world, structuredClone({ ...copyOf.world, instances: new Map(), activities: [] }));
    const server = createServer({ keepAliveTimeout: 600_000 });
    await listenOnLoopback(server);
    const lab = new Lab(tools, cloud, server, !copyOf);
    if (!(options.providerPauses ?? profile.providerPauses)) Object.assign(lab.env, NO_PAUSES);
    if (options.sharedProvider !== false) {
      lab.provider = await shareProvider(tools.awsProvider, lab.env, join(lab.dir, "provider.sock"));
      lab.env.TF_REATTACH_PROVIDERS = lab.provider.reattach;
    }
    return lab;
  }

  private constructor(
    tools: Tools,
    private readonly cloud: Cloud,
    private readonly server: Server,
    private readonly ownsMoto: boolean,
  ) {
    ({ world: this.world, timing: this.timing, quirks: this.quirks, clock: this.clock } = cloud);
    ({ calls: this.calls, events: this.events } = cloud.recorder);
    this.tools = { ...tools, terraform: withDistinctPlanTimes(tools.terraform, join(this.dir, "bin")) };
    this.front = new Front(cloud);
    this.handle = this.front.handle;
    server.on("request", (request, response) => {
      const pause = request.url?.split(`${CLOCK_PATH}/`)[1];
      if (pause) void this.clock.pass(Number(pause)).then(() => response.end());
      else this.handle(request, response);
    });
    this.endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

    const config = join(this.dir, "terraformrc");
    writeFileSync(config, `provider_installation {\n  filesystem_mirror {\n    path = "${tools.mirror}"\n  }\n}\n`);
    // Built from nothing, so that no profile, key or proxy of the developer's leads anywhere else.
    this.env = {
      PATH: [dirname(this.tools.terraform), process.env.PATH].join(delimiter),
      HOME: this.dir,
      TMPDIR: this.dir,
      AWS_ENDPOINT_URL: this.endpoint,
      AWS_REGION: REGION,
      AWS_DEFAULT_REGION: REGION,
      AWS_ACCESS_KEY_ID: "terraform",
      AWS_SECRET_ACCESS_KEY: "lab",
      AWS_EC2_METADATA_DISABLED: "true",
      CHECKPOINT_DISABLE: "1",
      TF_CLI_CONFIG_FILE: config,
      TF_CLI_ARGS_providers_lock: `-fs-mirror=${tools.mirror}`,
      TF_IN_AUTOMATION: "1",
      TF_INPUT: "0",
      // Memory is plentiful and processor time is not.
      GOGC: "400",
      GOMAXPROCS: "1",
      TF_DISABLE_PLUGIN_TLS: "1",
      ...this.clock.share(this.dir, this.endpoint + CLOCK_PATH),
    };
  }

  /** Throws if the lab or its hypervisor failed along the way. */
  async stop(): Promise<void> {
    const failures = [...this.cloud.failures];
    this.cloud.stop();
    for (const child of this.children) child.kill();
    await Promise.allSettled(this.children.map((child) => child.done));
    await this.provider?.stop();
    await this.cloud.hypervisor.close?.().catch((error) => failures.push(error));
    for (const proxy of this.proxies) proxy.stop();
    this.server.close().closeAllConnections();
    if (this.ownsMoto) this.cloud.moto.stop();
    if (!process.env.BERTH_KEEP_LAB) rmSync(this.dir, { recursive: true, force: true });
    if (failures.length) throw failures[0];
  }

  get clientConfig() {
    return { endpoint: this.endpoint, region: REGION, credentials: { accessKeyId: "test", secretAccessKey: "lab" } };
  }

  readonly call = (service: string, action: string, params: Params = {}): Promise<Params> =>
    this.cloud.call("test", service, action, params);

  /** Runs any command in the lab's environment. It ends with the lab at the latest. */
  spawn(
    command: string,
    args: string[],
    options: { cwd?: string; env?: NodeJS.ProcessEnv; timeoutMs?: number } = {},
  ): Running {
    const span = this.mark();
    const child = start(command, args, { timeoutMs: 900_000, ...options, env: { ...this.env, ...options.env } });
    this.children.push(child);
    this.clock.follow(child.done);
    const explain = (error: Error) =>
      Promise.reject(new Error(`${error.message}\nMeanwhile:\n${String(span).slice(-6000)}`));
    return { ...child, done: child.done.catch(explain) };
  }

  /** Runs `action` with the variables that lead to a provider of its own, where an interrupt cancels no other command. */
  async withOwnProvider<T>(action: (env: NodeJS.ProcessEnv) => Promise<T>): Promise<T> {
    const socket = join(this.dir, `provider-${this.cloud.next("provider")}.sock`);
    const provider = await shareProvider(this.tools.awsProvider, this.env, socket);
    try {
      return await action({ TF_REATTACH_PROVIDERS: provider.reattach });
    } finally {
      await provider.stop();
    }
  }

  /** Adds a provider block, unless one of the files has it. */
  workspace(files: Record<string, string> = {}): Workspace {
    const dir = join(this.dir, `workspace-${this.cloud.next("workspace")}`);
    mkdirSync(dir);
    const workspace = new Workspace(dir, (args, cwd, timeoutMs) =>
      this.spawn(this.tools.terraform, args, { cwd, timeoutMs }),
    );
    const configured = Object.values(files).some((text) => /provider "aws"|"provider":/.test(text));
    return workspace.write(configured ? files : { "lab-provider.tf": PROVIDER_BLOCK, ...files });
  }

  async network(options: NetworkOptions = {}): Promise<Network> {
    return {
      ...(await createNetwork(this.call, REGION, options)),
      images: ["v1", "v2", "v3", "v4"].map((name) => this.image(name)),
    };
  }

  image(name: string, { id = newId("ami"), ...settings }: Partial<Omit<Image, "name">> = {}): string {
    const { architecture = "x86_64", rootDevice = "/dev/xvda", rootGib = 8, bootMode, tags = {} } = settings;
    this.world.images.set(id, { id, name, architecture, rootDevice, rootGib, bootMode, tags });
    return id;
  }

  targetGroup(options: TargetGroupOptions): Promise<string> {
    return createTargetGroup(this.call, `fixture-${this.cloud.next("target group")}`, options);
  }

  /** Fills the account with other teams' resources. Returns the function that removes them. */
  crowd(options: CrowdOptions): () => void {
    return addCrowd(this.cloud, options);
  }

  /** A forward proxy to the lab, by default for commands on this machine. It ends with the lab at the latest. */
  async proxy(
    options: ProxyOptions = {},
    site: ProxySite = { listen: listenOnLoopback, endpoint: this.endpoint },
  ): Promise<HttpProxy> {
    const dir = mkdtempSync(join(this.dir, "proxy-"));
    const certificate = await createCertificate(dir, [new URL(site.endpoint).hostname]);
    const proxy = await HttpProxy.start(site, this.front.handleProxied, certificate, options);
    this.proxies.push(proxy);
    return proxy;
  }

  instances(tags?: Tags): Instance[] {
    return tagged(this.world.instances, tags).filter(({ state }) => state !== "terminated");
  }

  interfaces(tags?: Tags): NetworkInterface[] {
    return tagged(this.world.interfaces, tags);
  }

  volumes(tags?: Tags): Volume[] {
    return tagged(this.world.volumes, tags);
  }

  groups(tags?: Tags): Group[] {
    return tagged(this.world.groups, tags);
  }

  mark(): Span {
    return this.cloud.recorder.mark();
  }

  inject(fault: Fault): () => void {
    return this.front.inject(fault);
  }

  clearFaults(): void {
    this.front.faults.clear();
  }

  /** Sets one of `quirks.rateLimits`, with full buckets. Returns the function that puts the earlier limit back. */
  throttle(key: string, limit: RateLimit | undefined): () => void {
    const earlier = this.quirks.rateLimits?.[key];
    // The profile's own limits are shared by every lab, so they are replaced and not changed.
    this.quirks.rateLimits = { ...this.quirks.rateLimits, [key]: limit && { ...limit } };
    return () => void this.throttle(key, earlier);
  }

  stickShutdown(instanceId: string): () => void {
    const host = find(this.cloud.hosts, instanceId);
    host.stuck = true;
    return () => void (host.stuck = false);
  }

  impair(instanceId: string): void {
    Object.assign(find(this.world.instances, instanceId), { impaired: true, impairedAt: this.clock.now() });
  }

  scheduleEvent(instanceId: string, code: string, description = "The instance is running on degraded hardware"): void {
    const notBefore = new Date(this.clock.now() + 14 * 86_400_000).toISOString();
    (find(this.world.instances, instanceId).events ??= []).push({ code, description, notBefore });
  }

  impairVolume(volumeId: string): () => void {
    const volume = find(this.world.volumes, volumeId);
    volume.impairedAt = this.clock.now();
    return () => void (volume.impairedAt = undefined);
  }

  recommendRebalance(instanceId: string): void {
    const members = this.groups().flatMap((group) => group.members);
    members.find((member) => member.instanceId === instanceId)!.atRisk = true;
  }

  async waitFor<T>(
    what: string,
    condition: () => T | Promise<T>,
    timeoutMs = 120_000 * this.clock.scale,
  ): Promise<NonNullable<T>> {
    const span = this.mark();
    for (const deadline = this.clock.now() + timeoutMs; ; await this.clock.idle()) {
      const value = await condition();
      if (value) return value;
      if (this.cloud.failures.length) throw this.cloud.failures[0];
      if (this.clock.now() > deadline)
        throw new Error(`Waited ${timeoutMs / 1000} s for ${what}. Meanwhile:\n${String(span).slice(-6000)}`);
    }
  }
}

/** Resolves to `HOST:PORT`. */
async function listenOnLoopback(server: Server): Promise<string> {
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function tagged<T extends { tags: Tags }>(items: Map<string, T>, tags: Tags = {}): T[] {
  return [...items.values()].filter((item) => Object.entries(tags).every(([key, value]) => item.tags[key] === value));
}
