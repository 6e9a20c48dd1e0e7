import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { generateModule, type Spec } from "../../../src";
import { init } from "../../../src/init";
import type { Starter } from "../../../src/init/starters";
import type { Params, Workspace } from "../../lab";
import type { Guest, GuestLab } from "../../lab/guest";
import { spawnBerth } from "../../roll/command";
import { ROOT, scratch, succeed } from "../../support";
import { Hcl, moduleCall, type ServerView, viewServer } from "../deployment";
import { Authority } from "./authority";
import { Database } from "./database";

/** One call of a module, or one stack, in a root module of its own. */
export class Group {
  readonly tf: Workspace;
  readonly name: string;
  readonly servers: string[];
  private certificates?: Promise<Authority>;
  private passwords?: Promise<Database>;

  constructor(
    readonly site: GuestLab,
    readonly spec: Spec,
    readonly inputs: Params,
  ) {
    const call = moduleCall("group", { ...inputs, ami_id: new Hcl("var.ami_id") });
    this.tf = site.lab.workspace({ "main.tf": `variable "ami_id" {}\n${call}` }).setVars({ ami_id: inputs.ami_id });
    this.name = inputs.name ?? spec.name;
    this.servers = spec.servers as string[];
  }

  static fromText(site: GuestLab, text: string, inputs: Params): Group {
    const group = new Group(site, parse(text), inputs);
    group.generate(text);
    return group;
  }

  generate(text: string): void {
    this.tf.write({ "berth.yaml": text });
    generateModule(this.tf.path("berth.yaml"), { out: this.tf.path("group") });
  }

  /** Puts the stack of the app that `berth init --cdktf` writes in the module's place. */
  async useApp(starter: Starter): Promise<this> {
    const app = scratch();
    init(starter, { out: app, name: this.name, cdktf: true });
    mkdirSync(join(app, "node_modules"));
    symlinkSync(ROOT, join(app, "node_modules/cdktf-berth"));
    await succeed(join(ROOT, "node_modules/.bin/tsx"), ["main.ts"], app, { NODE_PATH: join(ROOT, "node_modules") });

    // The workspace brings the provider, its version and the backend.
    const stack = JSON.parse(readFileSync(join(app, "cdktf.out/stacks", this.name, "cdk.tf.json"), "utf8"));
    const file = JSON.stringify({ ...stack, terraform: undefined, provider: undefined });
    const { subnet_ids, target_group_arns, route_table_ids } = this.inputs;
    const named = (suffix: string, values: Params = {}) =>
      Object.fromEntries(Object.entries(values).map(([name, value]) => [`${name}_${suffix}`, value]));
    this.tf.write({ "main.tf": "", "cdk.tf.json": file }).setVars({
      ...named("subnet_id", subnet_ids),
      ...named("target_group_arn", target_group_arns),
      ...named("route_table_id", route_table_ids?.internet),
    });
    return this;
  }

  /** A cluster needs this before it is deployed. */
  authority(): Promise<Authority> {
    return (this.certificates ??= Authority.create(this.site, this.spec.name));
  }

  /** So does a database. */
  database(): Promise<Database> {
    return (this.passwords ??= Database.create(this));
  }

  view(server: string): ServerView {
    return viewServer(this.site.lab, this.name, server);
  }

  eni(server: string, name = "main") {
    return this.view(server).identity.interfaces[name]!;
  }

  /** The instance that holds the server's interfaces, if one does. */
  holder(server: string): Guest | undefined {
    const { lab, guests } = this.site;
    const enis = lab.interfaces({ "berth:group": this.name, "berth:server": server });
    const id = enis.find(({ tags }) => tags["berth:interface"])?.attachment?.instanceId;
    return guests.all().find((guest) => guest.id === id);
  }

  /** Applies the configuration as the mode wants it done. */
  async converge(): Promise<void> {
    const needsRoll = this.spec.mode === "instance" && this.guests().length > 0;
    const command = needsRoll ? this.berth("roll", "--yes") : this.tf.tryApply();
    let hasEnded = false;
    void Promise.allSettled([command]).then(() => (hasEnded = true));
    await this.waitFor("the apply", () => hasEnded);
    const { code, output } = await command;
    if (code !== 0) throw new Error(output);
  }

  berth(...args: string[]) {
    return spawnBerth(this.site.lab, this.tf.dir, args).done;
  }

  /** Waits until every server's agent has reported it up since its last boot. */
  async settle(): Promise<void> {
    const { lab } = this.site;
    const isUp = (server: string) => {
      const lastBoot = this.holder(server)?.console.split("state=starting").at(-1) ?? "";
      return /state=(healthy|ready)/.test(lastBoot) && lastBoot.includes("step watch");
    };
    const hasNoSpare = () => lab.instances({ "berth:group": this.name }).length === this.servers.length;
    await this.waitFor("the agents", () => hasNoSpare() && this.servers.every(isUp));
  }

  /** The lab's security groups filter nothing, so this asks whether those of an ENI let in a range of addresses. */
  async admits(eniId: string, port: number): Promise<boolean> {
    const { lab } = this.site;
    const GroupId = lab.world.interfaces.get(eniId)!.securityGroupIds;
    const { securityGroupInfo } = await lab.call("ec2", "DescribeSecurityGroups", { GroupId });
    return securityGroupInfo
      .flatMap((group: Params) => group.ipPermissions || [])
      .some((rule: Params) => rule.ipRanges?.length && Number(rule.fromPort) <= port && port <= Number(rule.toPort));
  }

  /** Terminated ones included, in the order of their launches. */
  guests(): Guest[] {
    return this.site.guests.all().filter(({ machine }) => machine.instance.tags["berth:group"] === this.name);
  }

  /** For a test that is over, so that its servers cost the others nothing. */
  freeze(): void {
    for (const server of this.servers) this.holder(server)?.hang();
  }

  consoles(): string {
    return this.guests()
      .map((guest) => `== ${guest.id}\n${guest.console}`)
      .join("\n");
  }

  /** Gives up as soon as an agent fails, which none should. */
  private async waitFor(what: string, condition: () => boolean): Promise<void> {
    const hasFailed = () => this.guests().some((guest) => guest.console.includes("state=failed"));
    await this.site.lab.waitFor(`${what} of ${this.name}`, () => hasFailed() || condition(), 600_000);
    if (hasFailed()) throw new Error(`An agent failed:\n${this.consoles()}`);
  }
}
