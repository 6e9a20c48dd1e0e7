import { appendFileSync, cpSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { generateModule, type Spec } from "../../src";
import type { ServerStatus } from "../../src/status";
import type { Lab, LabOptions } from "../lab";
import type { TargetGroupOptions } from "../lab/fixtures";
import { type Guest, type GuestLab, startGuestLab } from "../lab/guest";
import type { Result, Running } from "../lab/process";
import type { Span } from "../lab/record";
import type { Workspace } from "../lab/workspace";
import { spawnBerth } from "./command";
import { mostDownAtOnce, type Outage, pollEvery } from "./outages";

const PORT = 8080;
const IMAGES = ["v1", "v2", "v3", "v4", "unbootable", "unprepared", "unhealthy"] as const;
export type Image = (typeof IMAGES)[number];

export const SERVICE = {
  instanceType: "t3.medium",
  servers: ["a", "b", "c"],
  prepare: '[[ $IMAGE != unprepared ]] || { echo "no such package"; exit 1; }',
  start: `[[ $IMAGE == unhealthy ]] || serve ${PORT} /`,
  stop: "serve stop",
  healthCheck: { http: PORT },
  ingress: [{ port: PORT, cidr: "0.0.0.0/0" }],
  drainSeconds: 1,
  rollout: { healthTimeoutSeconds: 20, minHealthySeconds: 0 },
} satisfies Partial<Spec>;

export const VOLUME = { volumes: { data: { sizeGib: 1, mountPoint: "/var/lib/data" } } } satisfies Partial<Spec>;
export const TARGET = { targets: { web: { port: PORT } } } satisfies Partial<Spec>;

export interface Site extends GuestLab {
  network: Awaited<ReturnType<Lab["network"]>>;
  images: Record<Image, string>;
  stop(): Promise<void>;
}

/** BERTH_ROLL_LOG names a file for what the commands print, every console and the lab's timeline. */
function log(text: string): void {
  if (process.env.BERTH_ROLL_LOG) appendFileSync(process.env.BERTH_ROLL_LOG, `${text}\n`);
}

/** A lab with a network, whose images behave as they are named. */
export async function startSite(options: LabOptions = {}): Promise<Site> {
  const { lab, guests } = await startGuestLab(options);
  guests.onLaunch = (guest) => {
    guest.environment.IMAGE = lab.world.images.get(guest.machine.instance.imageId)!.name;
    if (guest.environment.IMAGE === "unbootable") guest.faults.bootDelay = Infinity;
  };
  const images = Object.fromEntries(IMAGES.map((name) => [name, lab.image(name)])) as Site["images"];
  const timeline = lab.mark();
  const stop = () => {
    for (const guest of guests.all()) log(`== ${guest.id} ${guest.machine.instance.tags.Name}\n${guest.console}`);
    log(`== timeline\n${timeline}`);
    return lab.stop();
  };
  return { lab, guests, images, stop, network: await lab.network() };
}

export interface Observation<Value> {
  result: Value;
  span: Span;
  outages: Outage[];
  /** In the order in which they went down. */
  down: string[];
  mostDown: number;
}

interface CreateOptions {
  /** A folder to vendor as it is. Default: the module is generated from the spec. */
  module?: string;
  /** Of a, b and c. Default: the private subnets. */
  subnetIds?: string[];
  targetGroup?: Omit<TargetGroupOptions, "vpcId">;
}

/** One group in a root module of its own, with the real agent on every instance. */
export class Deployment {
  constructor(
    readonly site: Site,
    readonly spec: Spec,
    readonly tf: Workspace,
    /** Where each server answers with its name and its instance's id. */
    private readonly port = PORT,
  ) {}

  /** Vendors the module, and applies it with the image v1. */
  static async create(site: Site, spec: Spec, options: CreateOptions = {}): Promise<Deployment> {
    const { lab, network } = site;
    const { subnetIds = network.privateSubnetIds } = options;
    const targetGroup = { vpcId: network.vpcId, ...options.targetGroup };
    const vars: Record<string, unknown> = {
      name: spec.name,
      ami_id: site.images.v1,
      server_ami_ids: {},
      tags: {},
      security_group_ids: [],
      subnet_ids: Object.fromEntries(["a", "b", "c"].map((name, i) => [name, subnetIds[i]])),
      ...(spec.targets && { target_group_arns: { web: await lab.targetGroup(targetGroup) } }),
    };
    const root = {
      variable: Object.fromEntries(Object.keys(vars).map((name) => [name, { type: "any" }])),
      module: {
        group: { source: "./group", ...Object.fromEntries(Object.keys(vars).map((it) => [it, `\${var.${it}}`])) },
      },
    };
    root.variable.ami_id = { type: "string" };
    const deployment = new this(site, spec, lab.workspace({ "main.tf.json": JSON.stringify(root) }));
    if (options.module) cpSync(options.module, deployment.tf.path("group"), { recursive: true });
    else deployment.generate();
    await deployment.tf.apply({ vars });
    await deployment.settle();
    return deployment;
  }

  generate(changes: Partial<Spec> = {}, options: { allowDestroy?: boolean } = {}): void {
    const rollout = {
      minHealthySeconds: this.spec.rollout?.minHealthySeconds,
      ...(changes.rollout ?? this.spec.rollout),
    };
    generateModule({ ...this.spec, ...changes, rollout }, { out: this.tf.path("group"), ...options });
  }

  /** Configures the image, and other images for some servers. */
  use(image: Image, servers: Record<string, Image> = {}): void {
    const { images } = this.site;
    const server_ami_ids = Object.fromEntries(Object.entries(servers).map(([name, it]) => [name, images[it]]));
    this.tf.setVars({ ami_id: images[image], server_ami_ids });
  }

  /** Configures the spec and these images, and rolls unless they already serve. A test that starts so can run alone. */
  async startFrom(image: Image, servers: Record<string, Image> = {}): Promise<void> {
    this.generate();
    this.use(image, servers);
    if (isDeepStrictEqual(await this.serving(), { a: image, b: image, c: image, ...servers })) return;
    const { code, output } = await this.berth("roll", "--yes");
    if (code !== 0) throw new Error(`The roll to the test's starting point failed:\n${output}`);
  }

  spawn(...args: string[]): Running {
    return spawnBerth(this.site.lab, this.tf.dir, args);
  }

  async berth(...args: string[]): Promise<Result> {
    const result = await this.spawn(...args).done;
    if (!args.includes("--json")) log(`$ berth ${args.join(" ")}\n${result.output}`);
    return result;
  }

  roll(...args: string[]): Promise<Observation<Result>> {
    return this.observe(() => this.berth("roll", "--yes", ...args));
  }

  /** A roll interrupts Terraform when a launch fails, which must not cancel the calls of a concurrent test. */
  failingRoll(): Promise<Observation<Result>> {
    const { lab } = this.site;
    return lab.withOwnProvider((env) => this.observe(() => spawnBerth(lab, this.tf.dir, ["roll", "--yes"], env).done));
  }

  apply(): Promise<Observation<Result>> {
    return this.observe(() => this.tf.tryApply());
  }

  async status(...args: string[]): Promise<{ code: number | null; servers: ServerStatus[] }> {
    const { code, stdout } = await this.berth("status", this.spec.name, "--json", ...args);
    return { code, servers: JSON.parse(stdout).groups[0].servers };
  }

  /** Runs `action` while a client polls every pinned address. */
  async observe<Value>(action: () => Promise<Value>): Promise<Observation<Value>> {
    const span = this.site.lab.mark();
    const stop = pollEvery(this.site.guests.client, this.addresses(), this.port);
    const [outcome] = await Promise.allSettled([action()]);
    const outages = await stop();
    if (outcome.status === "rejected") throw outcome.reason;
    const down = outages.map(({ server }) => server);
    return { result: outcome.value, span, outages, down, mostDown: mostDownAtOnce(outages) };
  }

  tagsOf(server?: string): Record<string, string> {
    return { "berth:group": this.spec.name, ...(server && { "berth:server": server }) };
  }

  /** The first pinned interface of each active server. */
  private interfaces() {
    const all = this.site.lab.interfaces(this.tagsOf());
    return all.filter(({ tags }) => tags["berth:peer"] && tags["berth:retired"] !== "true");
  }

  guestOf(server: string): Guest {
    return this.site.guests.get(this.holder(server));
  }

  addresses(): Record<string, string> {
    return Object.fromEntries(this.interfaces().map((eni) => [eni.tags["berth:server"], eni.privateIps[0]!]));
  }

  /** The instance that holds the server's interface. */
  holder(server: string): string {
    return this.interfaces().find(({ tags }) => tags["berth:server"] === server)!.attachment!.instanceId;
  }

  /** The image that answers on each pinned address, or "down". */
  async serving(): Promise<Record<string, string>> {
    const { lab, guests } = this.site;
    const entries = Object.entries(this.addresses()).map(async ([server, address]) => {
      const id = (await guests.client.get(address, this.port))?.body.split(" ")[1];
      return [server, id ? lab.world.images.get(lab.world.instances.get(id)!.imageId)!.name : "down"];
    });
    return Object.fromEntries(await Promise.all(entries));
  }

  /** Waits until every server answers, and Auto Scaling and its load balancer agree. */
  async settle(): Promise<void> {
    const { lab, guests } = this.site;
    for (const address of Object.values(this.addresses())) await guests.client.waitForReply(address, this.port);
    const addresses = Object.values(this.addresses());
    const holders = () => Object.keys(this.addresses()).map((server) => this.guestOf(server));
    const isReady = ({ console }: Guest) => /state=ready|step watch/.test(console);
    const isLaunching = ({ id }: Guest) =>
      lab.groups().some(({ members }) => members.some((it) => it.instanceId === id && it.state.startsWith("Pending")));
    const targets = () => lab.world.targets.filter(({ id }) => addresses.includes(id));
    await lab.waitFor("the agents", () => holders().every(isReady));
    await lab.waitFor("the launches to end", () => !holders().some(isLaunching));
    await lab.waitFor("the targets", () => targets().every(({ state }) => state === "healthy"));
  }

  /** The server of each instance launched since the mark. */
  launched(span: Span): string[] {
    const { instances } = this.site.lab.world;
    return span.events
      .filter(({ kind, state }) => kind === "instance" && state === "pending")
      .map(({ id }) => instances.get(id)!.tags)
      .filter((tags) => tags["berth:group"] === this.spec.name)
      .map((tags) => tags["berth:server"]!);
  }
}
