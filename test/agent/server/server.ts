import { afterAll, beforeAll } from "@jest/globals";
import { generateModule, type Spec } from "../../../src";
import type { Lab, Network, NetworkInterface, Params, Volume, Workspace } from "../../lab";
import { startGuestLab, type Guest, type GuestFaults, type Guests } from "../../lab/guest";
import { useSystemd } from "../../lab/guest/systemd";

/** A web server that shows the files of a directory. */
export const service = (directory = "/") => ({
  start: `serve 8080 ${directory}`,
  stop: "serve stop",
  healthCheck: { tcp: 8080 },
});

export interface BootOptions {
  faults?: GuestFaults;
  /** Runs in the guest before its user data does. */
  image?: string;
  /** Ids of ENIs and volumes to leave unattached. */
  without?: string[];
}

/** Server "a" of a group in instance mode, which can be launched afresh with the user data that Terraform sent. */
export class Server {
  lab!: Lab;
  guests!: Guests;
  network!: Network;
  terraform!: Workspace;
  /** The latest launch. */
  guest!: Guest;
  /** Where Terraform attached each ENI and volume, by id. */
  private readonly slots = new Map<string, number | string>();
  private hasSystemd = false;

  /** Applies the spec before the tests of a file, and stops the lab after them. */
  static forFile(spec: Partial<Spec> | (() => Partial<Spec>), variables: Params = {}): Server {
    const server = new Server();
    beforeAll(() => server.deploy(typeof spec === "function" ? spec() : spec, variables), 300_000);
    afterAll(() => server.lab?.stop(), 60_000);
    return server;
  }

  /** The same, on guests with real systemd. */
  static withSystemd(spec: Partial<Spec>): Server {
    const server = Server.forFile(spec);
    server.hasSystemd = true;
    return server;
  }

  eni(name: string): NetworkInterface {
    return this.lab.interfaces({ "berth:server": "a", "berth:interface": name })[0]!;
  }

  volume(name: string): Volume {
    return this.lab.volumes({ "berth:server": "a", "berth:volume": name })[0]!;
  }

  async terminate(): Promise<void> {
    await this.lab.call("ec2", "TerminateInstances", { InstanceId: [this.guest.id] });
    const { machine } = this.guest;
    await this.lab.waitFor("the termination", () => machine.interfaces().length + machine.volumes().length === 0);
  }

  /** Replaces the instance, and resolves as the new one starts its user data. */
  async launch({ faults, image = "", without = [] }: BootOptions = {}): Promise<Guest> {
    await this.terminate();
    this.guests.onLaunch = (guest) => void Object.assign(hurry(guest).faults, faults, { bootDelay: Infinity });
    const { userData, profileArn } = this.guest.machine.instance;
    const [primary] = [...this.slots].find(([, slot]) => slot === 0)!;
    const { instancesSet } = await this.lab.call("ec2", "RunInstances", {
      ImageId: this.network.images[0],
      InstanceType: "t3.large",
      MinCount: 1,
      MaxCount: 1,
      NetworkInterface: [{ DeviceIndex: 0, NetworkInterfaceId: primary }],
      UserData: userData,
      IamInstanceProfile: profileArn && { Arn: profileArn },
    });
    const { instanceId } = instancesSet[0];
    await this.lab.waitFor("the launch", () => this.lab.world.instances.get(instanceId)?.state === "running");
    this.guest = this.guests.get(instanceId);
    for (const id of this.slots.keys()) if (id !== primary && !without.includes(id)) await this.attach(id);
    await this.guest.run(image);
    delete this.guest.faults.bootDelay;
    await this.guest.boot();
    return this.guest;
  }

  /** Launches, and waits until the server is ready. */
  async boot(options?: BootOptions): Promise<Guest> {
    await (await this.launch(options)).waitForConsole(/state=ready/);
    return this.guest;
  }

  async attach(id: string, slot = this.slots.get(id)): Promise<void> {
    const InstanceId = this.guest.id;
    await (typeof slot === "number"
      ? this.lab.call("ec2", "AttachNetworkInterface", { InstanceId, NetworkInterfaceId: id, DeviceIndex: slot })
      : this.lab.call("ec2", "AttachVolume", { InstanceId, VolumeId: id, Device: slot }));
    const part = this.lab.world.interfaces.get(id) ?? this.lab.world.volumes.get(id);
    await this.lab.waitFor(`${id} to be attached`, () => part?.attachment?.state === "attached");
  }

  async detach(part: NetworkInterface | Volume): Promise<void> {
    await ("mac" in part
      ? this.lab.call("ec2", "DetachNetworkInterface", { AttachmentId: part.attachment!.id, Force: true })
      : this.lab.call("ec2", "DetachVolume", { VolumeId: part.id, Force: true }));
    await this.lab.waitFor(`${part.id} to be detached`, () => !part.attachment);
  }

  /** Does something, and resolves to what the console shows from then until the pattern. */
  async after(action: () => unknown, pattern: RegExp): Promise<string> {
    const from = this.guest.console.length;
    await action();
    await this.guest.waitForConsole(pattern, { from });
    return this.guest.console.slice(from);
  }

  /** Waits until a script succeeds in the guest. */
  async until(script: string): Promise<void> {
    await this.lab.waitFor(script, async () => (await this.guest.tryRun(script)).code === 0);
  }

  /** A value as a script that reads the environment file sees it. */
  variable(name: string): Promise<string> {
    return this.guest.run(`. /etc/berth/environment; echo "$${name}"`);
  }

  private async deploy(spec: Partial<Spec>, variables: Params): Promise<void> {
    ({ lab: this.lab, guests: this.guests } = await startGuestLab({ timing: { boot: 0, shutdown: 0, release: 0 } }));
    this.guests.onLaunch = hurry;
    if (this.hasSystemd) await useSystemd(this.guests);
    this.network = await this.lab.network({ ipv6: true, mapPublicIp: false });
    const rollout = { minHealthySeconds: 0, ...spec.rollout };
    const full = { name: "test", mode: "instance", instanceType: "t3.large", servers: ["a"], ...spec, rollout } as Spec;
    const subnet = this.network.subnetIds[0];
    this.terraform = this.lab.workspace();
    generateModule(full, { out: this.terraform.dir, force: true });
    const subnet_ids = Object.fromEntries((full.servers as string[]).map((name) => [name, subnet]));
    await this.terraform.apply({ vars: { ami_id: this.network.images[0], subnet_ids, ...variables } });

    this.guest = this.guests.get(this.lab.instances({ "berth:server": "a" })[0]!.id);
    const { machine } = this.guest;
    for (const { id, attachment } of machine.interfaces()) this.slots.set(id, attachment!.deviceIndex);
    for (const { id, attachment } of machine.volumes()) this.slots.set(id, attachment!.device);
  }
}

function hurry(guest: Guest): Guest {
  guest.environment.BERTH_WATCHDOG_SECONDS = "0.5";
  return guest;
}
