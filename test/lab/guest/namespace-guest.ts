import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { NetworkInterface, Volume } from "../world";
import { Guest } from "./guest";
import { Metadata } from "./metadata";
import { Queue, tryRun, type Result } from "./shell";
import { scriptsOf } from "./user-data";
import { gatewayOf, portOf, SCRATCH } from "./vpc";

/** systemd gives the agent 90 s, and its stop unit 120 s. */
export const SHUTDOWN_MS = 220_000;

/** What lasts from power-on to power-off. */
interface Power {
  child: ChildProcessWithoutNullStreams;
  /** Of the guest's init, as the host sees it. */
  pid: number;
  off: Promise<unknown>;
  hung: boolean;
  /** ENI ids. */
  links: Set<string>;
  /** Device names by volume id. */
  disks: Map<string, string>;
}

export interface Link {
  name: string;
  eni: NetworkInterface;
  /** Its other end, on the router. */
  port: string;
}

/** An instance as a set of namespaces, on a copy-on-write view of this machine's root. */
export class NamespaceGuest extends Guest {
  protected power?: Power;
  private readonly hardware = new Queue();
  private disksSeen = 0;
  private discarded = false;

  async tryRun(script: string, timeoutMs?: number): Promise<Result> {
    if (!this.power) throw new Error(`${this.id} has no power`);
    const enter = ["nsenter", "--target", String(this.power.pid), "--net", "--mount", "--pid", "--uts"];
    return tryRun([...enter, "bash", "-ec", script], this.environment, timeoutMs);
  }

  hang(): () => void {
    const power = this.power!;
    const set = (hung: boolean) => {
      power.hung = hung;
      power.child.stdin.write(hung ? "hang\n" : "resume\n");
    };
    set(true);
    return () => set(false);
  }

  async reboot(): Promise<void> {
    await this.shutDown();
    await this.powerOn();
  }

  async powerOn(): Promise<void> {
    if (this.discarded) return;
    const power = await this.hardware.add(() => this.createNamespaces());
    this.metadata = new Metadata(this.machine, this.faults, this.detached);
    for (const eni of this.machine.interfaces()) await this.attachInterface(eni);
    for (const volume of this.machine.volumes()) await this.attachVolume(volume);
    await this.after(this.faults.bootDelay, async () => void power.child.stdin.write("boot\n"));
  }

  async boot(): Promise<void> {
    this.power!.child.stdin.write("boot\n");
  }

  /** Waits for as long as the guest hangs, unless the power is cut meanwhile. */
  async shutDown(): Promise<void> {
    const power = this.power;
    const begins = Date.now();
    while (power && power === this.power && (power.hung || Date.now() < begins + (this.faults.shutdownDelay ?? 0))) {
      await sleep(50);
    }
    if (!power || power !== this.power) return;
    await this.halt();
    if (power === this.power) await this.powerOff();
  }

  powerOff(): Promise<void> {
    return this.hardware.add(async () => {
      const power = this.power;
      if (!power) return;
      this.power = undefined;
      for (const id of power.links) await this.rack.vpc.unplug(id);
      power.child.stdin.end();
      await power.off;
    });
  }

  async discard(): Promise<void> {
    // A reboot that is under way must not bring the power back.
    this.discarded = true;
    await this.powerOff();
    await this.rack.vpc.run(`rm -rf ${SCRATCH}/${this.id} || true`);
  }

  attachInterface(eni: NetworkInterface): Promise<void> {
    const { deviceIndex } = eni.attachment!;
    const current = () => this.machine.interfaces().find(({ id }) => id === eni.id);
    return this.after(deviceIndex === 0 ? 0 : this.faults.linkDelay, async ({ pid, links }) => {
      if (!current() || links.has(eni.id)) return;
      const name = `ens${5 + deviceIndex}`;
      const index = await this.rack.vpc.plug(() => current() ?? eni, pid, name);
      links.add(eni.id);
      await writeFile(`/proc/${pid}/root/run/udev/data/n${index}`, "");
      await this.onLink({ name, eni, port: portOf(index) });
    });
  }

  detachInterface(eni: NetworkInterface): Promise<void> {
    return this.hardware.add(async () => {
      if (this.power?.links.delete(eni.id)) await this.rack.vpc.unplug(eni.id);
    });
  }

  attachVolume(volume: Volume): Promise<void> {
    return this.after(this.faults.diskDelay, async ({ disks }) => {
      const attachment = this.machine.volumes().find(({ id }) => id === volume.id)?.attachment;
      if (!attachment || disks.has(volume.id)) return;
      const disk = await this.rack.diskOf(volume);
      const number = await readFile(`/sys/block/${disk.name}/dev`, "utf8");
      // NVMe numbers say nothing of the attachment, and these differ from one boot to the next.
      const name = this.faults.xen ? attachment.device.replace(/.*\/(s|xv)d/, "xvd") : `nvme${++this.disksSeen}n1`;
      await this.run(`mkdir -p /sys/block/${name}/device
        ln -s /sys/dev/block/${number.trim()}/size /sys/block/${name}
        for type in ext4 xfs; do ln -sfn /run/sys/fs/$type/${disk.name} /sys/fs/$type/${name}; done
        ${this.faults.xen ? "" : `printf '%-20s\\n' ${volume.id.replace("-", "")} >/sys/block/${name}/device/serial`}
        mknod /dev/${name} b ${number.replace(":", " ")}`);
      disks.set(volume.id, name);
    });
  }

  detachVolume(volume: Volume, force: boolean): Promise<boolean> {
    return this.hardware.add(async () => {
      const name = this.power?.disks.get(volume.id);
      if (!name) return true;
      const mounts = await readFile(`/proc/${this.power!.pid}/mounts`, "utf8");
      const mounted = mounts.includes(`/dev/${name} `);
      if (mounted && !force) return false;
      await this.run(`${mounted ? `umount --lazy /dev/${name};` : ""} rm -r /dev/${name} /sys/block/${name}`);
      return this.power!.disks.delete(volume.id);
    });
  }

  /** Prints the id of the guest's init, obeys "boot", "hang" and "resume", and ends the guest when its input closes. */
  protected async powerOnCommand(disk: string): Promise<string[]> {
    return [
      ...["unshare", "--net", "--mount", "--pid", "--uts", "--fork", "--kill-child"],
      ...[join(__dirname, "image/power-on"), disk, process.execPath, this.id, process.env.BERTH_GUEST_CURL ?? ""],
    ];
  }

  /** Stops what runs in the guest, in good order. */
  protected async halt(): Promise<void> {
    await this.tryRun("/opt/lab/systemctl halt", SHUTDOWN_MS);
  }

  /** What the image does about a new link. */
  protected async onLink({ name, eni }: Link): Promise<void> {
    if (eni.attachment?.deviceIndex === 0) await this.run(dhcp(name, eni));
  }

  /** Changes the hardware now, or in the background after a delay, unless the power has gone by then. */
  private async after(delay: number | undefined, change: (power: Power) => Promise<void>): Promise<void> {
    const power = this.power;
    const apply = () => this.hardware.add(async () => (power && power === this.power ? change(power) : undefined));
    if (!delay) await apply();
    else if (delay !== Infinity) setTimeout(() => apply().catch(this.rack.onError), delay).unref();
  }

  private async createNamespaces(): Promise<Power> {
    const [command, ...args] = [...this.rack.vpc.enter, ...(await this.powerOnCommand(`${SCRATCH}/${this.id}`))];
    const child = spawn(command, args, { env: this.environment });
    const off = once(child, "close");
    const print = this.print.bind(this);
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", print);
    const [line] = await Promise.race([once(child.stdout.setEncoding("utf8"), "data"), off]);
    if (typeof line !== "string") throw new Error(`${this.id} did not power on:\n${this.console}`);
    child.stdout.on("data", print);

    const pid = Number(line);
    const scripts = `/proc/${pid}/root/var/lib/cloud/instance/scripts`;
    await mkdir(scripts, { recursive: true });
    for (const [name, script] of scriptsOf(this.machine.userData)) {
      await writeFile(join(scripts, name), script, { mode: 0o700 });
    }
    return (this.power = { child, pid, off, hung: false, links: new Set(), disks: new Map() });
  }
}

/** What every image does by itself for the interface that it boots with. */
function dhcp(link: string, eni: NetworkInterface): string {
  return `ip -batch - <<<'link set lo up
    link set ${link} up mtu 9001
    address add ${eni.privateIps[0]}/${eni.subnetCidr.split("/")[1]} dev ${link} metric 100
    route add default via ${gatewayOf(eni)} dev ${link} src ${eni.privateIps[0]} metric 100'`;
}
