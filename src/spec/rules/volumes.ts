import { type Group, MAX_VOLUMES } from "../group";
import type { Path, Problem } from "../problems";
import type { FullSpec } from "../schema";
import { isToken } from "../../tokens";
import { clashes, pathOf } from "./rule";

const MIN_SIZE_GIB: Partial<Record<string, number>> = { io1: 4, io2: 4, st1: 125, sc1: 125 };

/** What the boot agent keeps there or runs from there while volumes are mounted. */
const AGENTS_DIRECTORIES = [
  ...["/var/lib/berth", "/var/lib/cloud/instance", "/etc/berth", "/run/berth"],
  ...["/usr/bin", "/usr/sbin", "/usr/lib", "/dev", "/proc", "/sys"],
  ...["/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"],
];

/** A mount follows the links that every distribution has. */
function resolveLinks(path: string): string {
  return path.replace(/^\/var(?=\/run(\/|$))/, "").replace(/^(?=\/(s?bin|lib|lib64)(\/|$))/, "/usr");
}

export function* volumeRules({ spec, volumes, servers }: Group): Iterable<Problem> {
  if (volumes.length > MAX_VOLUMES) {
    yield { path: ["volumes"], message: `A server holds at most ${MAX_VOLUMES} volumes. Use fewer, larger ones.` };
  }
  for (const key of ["mountPoint", "deviceName"] as const) {
    yield* clashes(
      volumes.map((volume) => ({ value: volume[key] || undefined, path: ["volumes", volume.name, key] })),
      (value, first) => `${value} is also ${first}. Give each volume its own.`,
    );
  }
  for (const { name, mountPoint } of volumes) {
    const hidden =
      mountPoint && AGENTS_DIRECTORIES.find((path) => `${path}/`.startsWith(`${resolveLinks(mountPoint)}/`));
    if (hidden) {
      const message = `A volume here would hide ${hidden}, which the boot agent needs. Use your service's own directory.`;
      yield { path: ["volumes", name, "mountPoint"], message };
    }
  }
  yield* diskSettings(spec.rootVolume, ["rootVolume"]);
  for (const volume of volumes) yield* diskSettings(volume, ["volumes", volume.name]);
  for (const server of servers) {
    for (const [name, { id, snapshotId, tags }] of Object.entries(server.volumes)) {
      if (id && tags) {
        yield {
          path: pathOf(server, "volumes", name, "tags"),
          message: "An existing volume keeps its tags. Remove this, or id.",
        };
      }
      if (id && snapshotId) {
        yield {
          path: pathOf(server, "volumes", name),
          message: "An existing volume is not made from a snapshot. Keep id or snapshotId, or use restoreFrom.",
        };
      }
    }
  }
}

function* diskSettings(disk: FullSpec["rootVolume"], path: Path): Iterable<Problem> {
  const problem = (key: string, message: string): Problem => ({ path: [...path, key], message });
  const needsIops = disk.type === "io1" || disk.type === "io2";
  const minSize = MIN_SIZE_GIB[disk.type] ?? 1;

  if (needsIops && disk.iops === undefined) yield problem("iops", `${disk.type} needs provisioned IOPS. Add iops.`);
  if (disk.iops !== undefined && !needsIops && disk.type !== "gp3") {
    yield problem("iops", `${disk.type} has no provisioned IOPS. Remove this, or use gp3, io1 or io2.`);
  }
  if (disk.throughput !== undefined && disk.type !== "gp3") {
    yield problem("throughput", `${disk.type} has no provisioned throughput. Remove this, or use gp3.`);
  }
  if (disk.sizeGib !== undefined && !isToken(disk.sizeGib) && disk.sizeGib < minSize) {
    yield problem("sizeGib", `${disk.type} starts at ${minSize} GiB. Use that size, or gp3.`);
  }
  if (disk.kmsKeyArn && !disk.encrypted)
    yield problem("kmsKeyArn", "A key needs encryption. Remove this, or encrypted.");
}
