import { mkdtemp, open, rm, type FileHandle } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Volume } from "../world";
import { run } from "./shell";

/** Just above the smallest xfs filesystem. */
export const BYTES_PER_GIB = 320 * 2 ** 20;

/** A volume's content: a loop device on a sparse file. Both last only while this process holds them open. */
export class Disk {
  private constructor(
    readonly device: string,
    private readonly file: FileHandle,
    private readonly hold: FileHandle,
  ) {}

  /** A copy of `source`, or blank. */
  static async create(volume: Volume, source?: Disk): Promise<Disk> {
    const directory = await mkdtemp(join(tmpdir(), "berth-disk-"));
    try {
      const path = join(directory, volume.id);
      if (source) await run("cp", "--sparse=always", `/proc/${process.pid}/fd/${source.file.fd}`, path);
      const file = await open(path, source ? "r+" : "w+");
      await file.truncate(volume.sizeGib * BYTES_PER_GIB);
      const device = await run("losetup", "--find", "--show", path);
      const hold = await open(device, "r");
      // Detaching a device that is open only marks it, and the kernel frees it at the last close.
      await run("losetup", "--detach", device);
      return new Disk(device, file, hold);
    } finally {
      await rm(directory, { recursive: true });
    }
  }

  /** The kernel's name, such as `loop3`. */
  get name(): string {
    return this.device.replace("/dev/", "");
  }

  async resize(volume: Volume): Promise<void> {
    await this.file.truncate(volume.sizeGib * BYTES_PER_GIB);
    await run("losetup", "--set-capacity", this.device);
  }

  async close(): Promise<void> {
    await this.hold.close();
    await this.file.close();
  }
}
