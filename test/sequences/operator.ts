import { generateModule, type Spec } from "../../src";
import type { ServerStatus } from "../../src/status";
import { type Patch, patched } from "../forecast/changes";
import type { Group, Result, Running, Workspace } from "../lab";
import type { SimulatedGuest } from "../lab/simulated";
import { watchingSpare } from "../recovery/spares";
import { spawnBerth } from "../roll/command";
import { mostDownAtOnce } from "../roll/outages";
import { Clients, homeOf } from "../simulation/clients";
import { type Image, imageId } from "../simulation/images";
import { Judge } from "../simulation/judge";
import { SERVICE } from "../simulation/stage";
import type { Site } from "./site";

/** Whoever is on call for one group: edits its spec, and runs the real Terraform and the real command. */
export class Operator {
  readonly clients: Clients;
  readonly judge: Judge;
  /** All that the commands have printed. */
  transcript = "";
  readonly tf: Workspace;

  private constructor(
    readonly site: Site,
    public spec: Spec,
    files: Record<string, string>,
  ) {
    this.clients = new Clients(site, spec.name, (name) => !!this.spec.interfaces?.[name]?.elasticIp);
    this.judge = new Judge(site, this.clients);
    this.tf = site.lab.workspace({ "main.tf": 'module "group" {\n  source = "./group"\n}\n', ...files });
  }

  /** Deploys servers a, b and c on the image v1, unless the patch says otherwise. */
  static async deploy(site: Site, patch: Patch | Patch[], files: Record<string, string> = {}): Promise<Operator> {
    const [a, b, c] = site.network.subnetIds;
    const spec = {
      ...SERVICE,
      name: "",
      amiId: imageId("v1"),
      servers: { a: {}, b: {}, c: {} },
      subnetIds: { a, b, c },
    };
    const operator = new Operator(site, patched(spec, patch) as Spec, files);
    operator.configure(operator.spec);
    await operator.tf.apply();
    await operator.settle();
    return operator;
  }

  /** Throws if `berth generate` would refuse. */
  configure(spec: Spec): void {
    generateModule(spec, { out: this.tf.path("group"), allowDestroy: true });
    this.spec = spec;
  }

  edit(patch: Patch | Patch[]): void {
    this.configure(patched(this.spec, patch));
  }

  use(image: Image): void {
    this.edit({ amiId: imageId(image) });
  }

  async apply(): Promise<Result> {
    return this.record("terraform apply", await this.tf.tryApply());
  }

  /** Exits with 2 if there is something to change. */
  async plan(): Promise<Result> {
    return this.record("terraform plan", await this.tf.tryPlan({ args: ["-detailed-exitcode"] }));
  }

  /** Kills Terraform, as a cancelled job does, once the condition holds. Resolves to whether it still ran. */
  async killApply(when: () => unknown): Promise<boolean> {
    await this.tf.init();
    return this.kill(this.tf.spawn(["apply", "-auto-approve", "-no-color"]), when);
  }

  async berth(...args: string[]): Promise<Result> {
    await this.tf.init();
    return this.record(`berth ${args.join(" ")}`, await spawnBerth(this.site.lab, this.tf.dir, args).done);
  }

  roll(...args: string[]): Promise<Result> {
    return this.berth("roll", "--yes", ...args);
  }

  /** Runs `action`, and says which servers a client saw go down meanwhile, and which got an instance. */
  async observe<Value>(action: () => Promise<Value>) {
    const { lab } = this.site;
    const [span, earlier] = [lab.mark(), this.judge.outages.length];
    const result = await action();
    const outages = this.judge.outages.slice(earlier);
    const launches = span.events.filter(({ kind, state }) => kind === "instance" && state === "pending");
    return {
      result,
      span,
      down: outages.map(({ server }) => server),
      mostDown: mostDownAtOnce(outages),
      launched: launches.map(({ id }) => lab.world.instances.get(id)!.tags["berth:server"]),
    };
  }

  async status(): Promise<{ code: number | null; servers: ServerStatus[] }> {
    const { code, stdout, output } = await spawnBerth(this.site.lab, this.tf.dir, ["status", this.spec.name, "--json"])
      .done;
    if (!stdout) throw new Error(output);
    return { code, servers: JSON.parse(stdout).groups.flatMap((group: { servers: ServerStatus[] }) => group.servers) };
  }

  async healths(): Promise<Record<string, string>> {
    return Object.fromEntries((await this.status()).servers.map(({ name, health }) => [name, health]));
  }

  guestOf(server: string): SimulatedGuest {
    const guest = this.clients.holderOf(server);
    if (!guest) throw new Error(`No guest holds ${server}`);
    return guest;
  }

  groupOf(server: string): Group {
    return this.site.lab.world.groups.get(homeOf(this.guestOf(server).machine.instance.tags))!;
  }

  /** What the server's agent last wrote to its Auto Scaling group. */
  reportOf(server: string): string | undefined {
    return this.groupOf(server).tags["berth:state:health"]?.split(" ")[1];
  }

  /** Waits until every server serves, and has had the time to say so. */
  async settle(): Promise<void> {
    const { lab } = this.site;
    await lab.waitFor("every server", () => !Object.values(this.clients.images()).includes("down"));
    await lab.waitFor("the targets", () => lab.world.targets.every(({ state }) => state !== "initial"));
    await this.wait(45);
  }

  /** Waits until the server's spare has heard it, and Auto Scaling could draw that spare. */
  awaitSpare(server: string): Promise<SimulatedGuest> {
    const tags = { "berth:group": this.spec.name, "berth:server": server };
    return watchingSpare(this.site.lab, this.site.guests, tags);
  }

  wait(seconds: number): Promise<void> {
    return this.site.clock.idle(seconds * 1000);
  }

  /** Ends the group's instances, so that their agents cost the next operator nothing. */
  async leave(): Promise<void> {
    const { lab } = this.site;
    this.judge.retire();
    lab.clearFaults();
    for (const { name } of lab.groups()) {
      await lab.call("autoscaling", "DeleteAutoScalingGroup", { AutoScalingGroupName: name, ForceDelete: true });
    }
    for (const { id } of lab.instances())
      await lab.call("ec2", "TerminateInstances", { InstanceId: [id], SkipOsShutdown: true });
    await lab.waitFor("the instances to go", () => lab.instances().length + lab.groups().length === 0);
    lab.world.targets = [];
  }

  private async kill(command: Running, when: () => unknown): Promise<boolean> {
    let isOver = false;
    const done = command.done.finally(() => (isOver = true));
    await this.site.lab.waitFor("the moment to kill Terraform", () => isOver || when());
    command.kill();
    return this.record("terraform apply, killed", await done).code === null;
  }

  private record(command: string, result: Result): Result {
    const time = new Date(this.site.clock.now()).toISOString().slice(11, 19);
    const lines = result.output.split("\n").filter((line) => !/Refreshing state|Read(ing| complete)|^ {4,}/.test(line));
    this.transcript += `$ ${command}\n${lines.map((line) => line.slice(0, 300)).join("\n")}\n[exit ${result.code} at ${time}]\n`;
    return result;
  }
}
