import { generateModule, type Spec } from "../../../src";
import type { Fault, Lab, LabOptions, Network, Workspace } from "../../lab";
import { type Guest, type Guests, startGuestLab } from "../../lab/guest";
import { Permissions } from "./permissions";
import { Promises } from "./promises";
import { Server } from "./server";

/** Generated modules, applied by Terraform in a lab of guests, with every call of their agents under watch. */
export class Rig {
  readonly permissions: Permissions;
  readonly promises: Promises;
  /** By the name of an Auto Scaling group: what to do to its next guest before it boots. */
  readonly preparations = new Map<string, (guest: Guest) => void>();
  terraform!: Workspace;
  private lifts: (() => void)[] = [];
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
      guest.environment.BERTH_WATCHDOG_SECONDS = "1";
      this.preparations.get(group)?.(guest);
      this.preparations.delete(group);
    };
  }

  /** Writes a root module that calls one generated module for each spec. The variable `ami_id` rolls them all. */
  async write(...specs: Spec[]): Promise<Workspace> {
    const { lab, network } = this;
    this.terraform = lab.workspace({ "variables.tf": 'variable "ami_id" {}\n' }).setVars({ ami_id: network.images[0] });
    for (const spec of specs) {
      const servers = Array.isArray(spec.servers) ? spec.servers : Object.keys(spec.servers);
      const inputs: Record<string, unknown> = {
        source: `./${spec.name}`,
        ami_id: "${var.ami_id}",
        subnet_ids: Object.fromEntries(servers.map((name, index) => [name, this.subnetsOf(spec)[index % 3]])),
      };
      if (spec.targets) inputs.target_group_arns = { web: await lab.targetGroup({ vpcId: network.vpcId }) };
      generateModule(spec, { out: this.terraform.path(spec.name) });
      this.terraform.write({ [`${spec.name}.tf.json`]: JSON.stringify({ module: { [spec.name]: inputs } }) });
    }
    return this.terraform;
  }

  async deploy(...specs: Spec[]): Promise<void> {
    await (await this.write(...specs)).apply({ timeoutMs: 600_000 });
  }

  server(group: string, name = "a"): Server {
    return new Server(this, { "berth:group": group, "berth:server": name });
  }

  /** As `lab.inject`, for calls from guests, and lifted by `liftFaults`. */
  inject(fault: Fault): () => void {
    const lift = this.lab.inject({ caller: "instance", ...fault });
    this.renewGate();
    return this.untilLifted(lift);
  }

  /** Keeps the function that ends a fault, so that a test which fails leaves no fault to the next. */
  untilLifted(lift: () => void): () => void {
    this.lifts.push(lift);
    return lift;
  }

  liftFaults(): void {
    for (const lift of this.lifts.splice(0)) lift();
  }

  /** Only one fault hits a call, so the look at a guest that is about to enter service has to come last. */
  private renewGate(): void {
    this.liftGate();
    this.liftGate = this.lab.inject({
      kind: "hold",
      caller: "instance",
      action: "CompleteLifecycleAction",
      until: (call) => this.promises.inspect(call),
    });
  }

  private subnetsOf({ interfaces = {} }: Spec): string[] {
    const isPublic = Object.values(interfaces).some(({ elasticIp }) => elasticIp);
    return isPublic ? this.network.subnetIds : this.network.privateSubnetIds;
  }
}
