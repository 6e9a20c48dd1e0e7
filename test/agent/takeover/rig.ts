import { generateModule, type Spec } from "../../../src";
import type { Fault, Lab, LabOptions, Network, Params, Workspace } from "../../lab";
import type { TargetGroupOptions } from "../../lab/fixtures";
import { type Guest, type Guests, startGuestLab } from "../../lab/guest";
import { Permissions } from "./permissions";
import { Promises } from "./promises";
import { Server } from "./server";

/** A module call under a name of its own, so that two can share a spec. */
export interface Placement {
  call: string;
  spec: Spec;
  network?: Network;
  targetGroup?: Partial<TargetGroupOptions>;
}

/** Generated modules, applied by Terraform in a lab of guests, with every call of their agents under watch. */
export class Rig {
  readonly permissions: Permissions;
  readonly promises: Promises;
  /** By the name of an Auto Scaling group: what to do to its next guest before it boots. */
  readonly preparations = new Map<string, (guest: Guest) => void>();
  terraform!: Workspace;
  /** The seconds between two rounds of a new guest's watchdog. Empty for the default. */
  watchdogSeconds = "2";
  private readonly lifts = new Map<() => void, Server | undefined>();
  private liftGate = (): void => {};

  static async start(options: LabOptions = {}): Promise<Rig> {
    const timing = { shutdown: 300, relaunch: 1000, healthCheck: 200, ...options.timing };
    const { lab, guests } = await startGuestLab({ ...options, timing });
    return new Rig(lab, guests, await lab.network());
  }

  private constructor(
    readonly lab: Lab,
    readonly guests: Guests,
    readonly network: Network,
  ) {
    this.permissions = new Permissions(lab);
    this.promises = new Promises(lab, guests);
    this.renewGate();
    guests.onLaunch = (guest) => {
      const group = guest.machine.instance.tags["aws:autoscaling:groupName"]!;
      guest.environment.BERTH_WATCHDOG_SECONDS = this.watchdogSeconds;
      this.preparations.get(group)?.(guest);
      this.preparations.delete(group);
    };
  }

  /** Writes a root module that calls one generated module for each spec. The variable `ami_id` rolls them all. */
  async write(...groups: (Spec | Placement)[]): Promise<Workspace> {
    const { lab } = this;
    const [ami_id] = this.network.images;
    this.terraform = lab.workspace({ "variables.tf": 'variable "ami_id" {}\n' }).setVars({ ami_id });
    for (const group of groups) {
      const {
        call,
        spec,
        network = this.network,
        targetGroup,
      }: Placement = "call" in group ? group : { call: group.name, spec: group };
      const servers = Array.isArray(spec.servers) ? spec.servers : Object.keys(spec.servers);
      const inputs: Record<string, unknown> = {
        source: `./${call}`,
        ami_id: "${var.ami_id}",
        subnet_ids: Object.fromEntries(servers.map((name, index) => [name, subnetsOf(spec, network)[index % 3]])),
      };
      if (spec.targets)
        inputs.target_group_arns = { web: await lab.targetGroup({ vpcId: network.vpcId, ...targetGroup }) };
      generateModule(spec, { out: this.terraform.path(call) });
      this.terraform.write({ [`${call}.tf.json`]: JSON.stringify({ module: { [call]: inputs } }) });
    }
    return this.terraform;
  }

  async deploy(...groups: (Spec | Placement)[]): Promise<void> {
    await (await this.write(...groups)).apply({ timeoutMs: 600_000 });
  }

  server(group: string, name = "a"): Server {
    return new Server(this, { "berth:group": group, "berth:server": name });
  }

  /** The servers of one module call, whatever others have the same names. */
  async serversOf({ call, spec }: Placement): Promise<Server[]> {
    const { resources } = await this.terraform.state();
    const { instances } = resources.find((it: Params) => it.module === `module.${call}` && it.name === "deployment");
    const tags = { "berth:group": spec.name, "berth:deployment": instances[0].attributes.id };
    return (spec.servers as string[]).map((name) => new Server(this, { ...tags, "berth:server": name }));
  }

  /** As `lab.inject`, for calls from guests, and lifted by `liftFaults`. */
  inject(fault: Fault, server?: Server): () => void {
    const lift = this.lab.inject({ caller: "instance", ...fault });
    this.renewGate();
    return this.untilLifted(lift, server);
  }

  /** Keeps the function that ends a fault, so that a test which fails leaves no fault to the next. */
  untilLifted(lift: () => void, server?: Server): () => void {
    this.lifts.set(lift, server);
    return lift;
  }

  /** Lifts those that were injected for this server, or all. */
  liftFaults(only?: Server): void {
    for (const [lift, server] of this.lifts) {
      if (only && only !== server) continue;
      this.lifts.delete(lift);
      lift();
    }
  }

  /** Only one fault hits a call, so the look at a guest that is about to enter service has to come last. */
  private renewGate(): void {
    this.liftGate();
    this.liftGate = this.lab.inject({
      kind: "hold",
      caller: "instance",
      action: "CompleteLifecycleAction",
      until: (call) => this.promises.inspect(call, this.guests),
    });
  }
}

function subnetsOf({ interfaces = {} }: Spec, network: Network): string[] {
  const isPublic = Object.values(interfaces).some(({ elasticIp }) => elasticIp);
  return isPublic ? network.subnetIds : network.privateSubnetIds;
}
