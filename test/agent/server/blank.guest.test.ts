import { createHash } from "node:crypto";
import { closeSync, openSync, truncateSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PROGRAMS } from "../../../src/agent";
import { run, scratch } from "../../support";
import { variants } from "../../support/thorough";

// The agent's `is_blank` on sparse files of the sizes that EBS sells, which a guest's small disks cannot show.

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const AGENT = PROGRAMS.offline.sent;

const EXT4 = "mkfs.ext4 -q -E lazy_itable_init,lazy_journal_init";
const XFS = "mkfs.xfs -q -l size=64m";
/** A disk that reports a stripe gets up to 32 allocation groups, where another gets 4. */
const STRIPED_XFS = `${XFS} -d su=4k,sw=1`;

async function shell(folder: string, script: string): Promise<string> {
  const { code, stdout, stderr } = await run("bash", ["--norc", "-c", `PATH+=:/usr/sbin:/sbin\n${script}`], folder);
  if (code !== 0) throw new Error(`${script}: ${stderr}`);
  return stdout.trim();
}

const judge = (folder: string, gib: number, before = "") =>
  shell(
    folder,
    `. ./agent; set -uo pipefail; ${before}\nis_blank disk ${(gib * GIB) / 512} && echo blank || echo used`,
  );

function newDisk(gib: number): string {
  const folder = scratch({ agent: AGENT, disk: "" });
  truncateSync(join(folder, "disk"), gib * GIB);
  return folder;
}

test.each([
  [EXT4, 1, 1, 800 * MIB],
  [EXT4, 100, 500, 20 * GIB],
  [XFS, 1, 1, 700 * MIB],
  [XFS, 37, 37, 20 * GIB],
  [XFS, 37, 1001, 900 * MIB],
  [XFS, 2047, 3001, 900 * MIB],
  ...variants(
    [],
    [
      [XFS, 3001, 3001, 900 * MIB],
      [XFS, 5001, 6001, 900 * MIB],
    ],
  ),
  [STRIPED_XFS, 101, 333, 900 * MIB],
  [STRIPED_XFS, 5000, 7001, 900 * MIB],
  [`${XFS} -d agcount=6`, 101, 101, 900 * MIB],
  [`${XFS} -d agcount=7`, 101, 333, 512],
])("%s on %d GiB, now of %d, is not blank without its first %d bytes", async (mkfs, made, now, lost) => {
  const folder = newDisk(made);
  await shell(folder, `${mkfs} disk && fallocate --punch-hole --length ${lost} disk && truncate -s ${now}G disk`);
  expect(await shell(folder, "wipefs disk")).toBe("");
  expect(await judge(folder, now)).toBe("used");
});

test("a new volume of 15 TiB is blank, by a look at less than 32 MiB of it", async () => {
  const folder = newDisk(15360);
  expect(await judge(folder, 15360, 'od() { tee seen | command od "$@"; }')).toBe("blank");
  expect(Number(await shell(folder, "wc -c <seen"))).toBeLessThan(32 * MIB);
});

test("noise is blank, also where it spells the short magic number of ext4 or xfs", async () => {
  const folder = newDisk(1);
  const noise = createHash("shake256", { outputLength: 8192 }).digest();
  noise.write("XFSB", 4096, "latin1");
  noise.write("\x53\xef", 4096 + 56, "latin1");
  const file = openSync(join(folder, "disk"), "r+");
  writeSync(file, noise, 0, noise.length, 128 * MIB - 4096);
  closeSync(file);
  expect(await judge(folder, 1)).toBe("blank");
});

test.each([
  ["text", "yes a line of a log"],
  ["pages of a database", "for ((;;)); do printf '\\xde\\xad\\xbe\\xef'; head -c 1020 /dev/zero || exit; done"],
])("%s is data, though no superblock is left", async (_, content) => {
  const folder = newDisk(1);
  await shell(folder, `(${content}) | head -c 64K | dd of=disk bs=1K seek=${600 * 1024 - 32} conv=notrunc status=none`);
  expect(await judge(folder, 1)).toBe("used");
});

test("finding data prints no error, though systemd ignores SIGPIPE for a service", async () => {
  const folder = newDisk(1);
  await shell(folder, "yes a line of a log | head -c 64K | dd of=disk conv=notrunc status=none");
  expect(await judge(folder, 1, "trap '' PIPE; exec 2>&1")).toBe("used");
});

test("a volume is not blank if one of the places cannot be read", async () => {
  const failOnce = 'dd() { ((++reads != 50)) && command dd "$@"; }; reads=0';
  expect(await judge(newDisk(1), 1, failOnce)).toBe("used");
});
