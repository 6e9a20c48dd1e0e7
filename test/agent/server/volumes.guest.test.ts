import { beforeEach, expect, test } from "@jest/globals";
import { run } from "../../lab/guest/shell";
import { variants } from "../../support/thorough";
import { Server, service } from "./server";

const server = Server.forFile({
  volumes: {
    // Listed before the volume that it is mounted in.
    "write-log": { sizeGib: 1, mountPoint: "/srv/data/log", filesystem: "xfs" },
    data: { sizeGib: 1, mountPoint: "/srv/data", owner: "app:app", mountOptions: "noatime,nodev" },
    raw: { sizeGib: 1 },
  },
  prepare: "useradd app",
  ...service("/srv/data"),
  rollout: { launchTimeoutSeconds: 30 },
});

const diskOf = (name: string) => server.guests.disk(server.volume(name).id);
const checksum = async (name: string) => run("cksum", await diskOf(name));
const mounts = () => server.guest.run("findmnt -rn -o TARGET,FSTYPE -R /srv/data");
const MOUNTED = "/srv/data ext4\n/srv/data/log xfs";

/** Runs a script on the test's side, with the volume's device in $0. */
const onDisk = async (name: string, script: string) => run("bash", "-ec", script, await diskOf(name));

beforeEach(async () => {
  await server.terminate();
  for (const name of ["data", "write-log", "raw"]) await onDisk(name, "blkdiscard -f $0");
});

test.each([
  ["NVMe", {}, /^\/dev\/nvme\dn1$/],
  ["Xen", { xen: true }, /^\/dev\/xvd[f-h]$/],
  ["NVMe that are late", { diskDelay: 1000 }, /^\/dev\/nvme\dn1$/],
])("blank volumes are found by id on %s, formatted and mounted as asked", async (_, faults, device) => {
  const guest = await server.boot({ faults });
  expect(await mounts()).toBe(MOUNTED);
  expect(await guest.run("stat -c %U:%G /srv/data; findmnt -no OPTIONS /srv/data")).toBe("app:app\nrw,nodev,noatime");
  expect(await onDisk("data", "blkid -p -o value -s TYPE $0")).toBe("ext4");
  expect(await onDisk("write-log", "blkid -p -o value -s TYPE $0")).toBe("xfs");

  expect(await onDisk("raw", "wipefs $0")).toBe("");
  const raw = await server.variable("BERTH_RAW_DEVICE");
  expect(raw).toMatch(device);
  expect(await guest.run(`stat -c %t:%T ${raw}`)).toBe(await onDisk("raw", "stat -c %t:%T $0"));
});

test("files outlive a reboot, which renumbers the devices, and a replacement", async () => {
  const read = async (path: string) =>
    (await server.guests.client.waitForReply(server.eni("main").privateIps[0]!, 8080, { path })).body;
  const guest = await server.boot();
  await guest.run("printf one >/srv/data/file; printf two >/srv/data/log/file");
  const before = await server.variable("BERTH_DATA_DEVICE");

  await server.after(() => guest.reboot(), /state=ready/);
  expect(await server.variable("BERTH_DATA_DEVICE")).not.toBe(before);
  expect([await read("/file"), await read("/log/file")]).toEqual(["one", "two"]);

  expect((await server.boot()).console).not.toContain("formatting");
  expect([await read("/file"), await read("/log/file")]).toEqual(["one", "two"]);
});

test("a volume that reads as noise, as a new encrypted one does, counts as blank", async () => {
  // Fixed noise: random bytes would now and then spell a signature.
  await onDisk("data", "seq 1000000 | gzip -n | tail -c +11 >$0");
  await server.boot();
  expect(await mounts()).toBe(MOUNTED);
});

test.each([
  ["another filesystem", "mkfs.xfs -q $0", "it holds xfs, and not ext4. Fix: correct filesystem"],
  [
    "a partition table",
    String.raw`printf '\x55\xaa' | dd of=$0 bs=1 seek=510 status=none`,
    "it holds dos, and not ext4. Fix: correct filesystem",
  ],
  ["swap", "mkswap -q $0", "it holds swap, and not ext4. Fix: correct filesystem"],
  [
    "ext4 whose start was overwritten",
    "mkfs.ext4 -q -b 4096 $0; head -c 1M /dev/zero >$0",
    "it is neither blank nor ext4 (found: nothing readable). Fix: take a snapshot",
  ],
])("a volume that holds %s is left as it is, and the server fails", async (_, fill, cause) => {
  await onDisk("data", fill);
  const before = await checksum("data");
  const guest = await server.launch();
  await guest.waitForConsole(/state=failed/);
  expect(guest.console).toContain(`FAILED at step volumes: data (${server.volume("data").id}): ${cause}`);
  expect(guest.console).not.toContain("step start");
  expect(await checksum("data")).toBe(before);
});

test.each(
  variants(
    [
      ["data", "bs=1M count=200 if=/dev/urandom"],
      ["write-log", "bs=512 count=1 if=/dev/zero"],
    ],
    [
      ["data", "bs=2K count=1 if=/dev/zero"],
      ["write-log", "bs=1M count=200 if=/dev/urandom"],
    ],
  ),
)("%s is not formatted again after dd %s", async (name, damage) => {
  await (await server.boot()).run("echo kept | tee /srv/data/file /srv/data/log/file");
  await server.terminate();
  await onDisk(name, `dd ${damage} of=$0 conv=fsync status=none`);
  const before = await checksum(name);
  const guest = await server.launch();
  await guest.waitForConsole(/state=(failed|ready)/);
  expect(guest.console).toMatch(RegExp(`FAILED at step volumes: ${name} .* Fix: .*xfs_repair.*e2fsck.*mkfs`));
  expect(await checksum(name)).toBe(before);
});

test("a volume that this instance has mounted is not formatted when nothing is left of it, until mkfs is run", async () => {
  const guest = await server.boot();
  guest.faults.bootDelay = Infinity;
  await guest.reboot();
  await onDisk("write-log", "blkdiscard -f $0");
  delete guest.faults.bootDelay;
  expect(await server.after(() => guest.boot(), /state=(failed|ready)/)).toContain("neither blank nor xfs");

  await server.after(() => onDisk("write-log", "mkfs.xfs -q $0"), /state=ready/);
  expect(await mounts()).toBe(MOUNTED);
});

/** An image on which mkfs, and the command that follows it, are the last that the agent does. */
const fatalMkfs = (filesystem: string, then: string) => `cat >/opt/lab/mkfs.${filesystem} <<'SCRIPT'
#!/bin/bash
/usr/sbin/mkfs.${filesystem} "$@"
${then}
rm /usr/local/sbin/attach-eni
kill -9 $PPID
touch /run/made
SCRIPT
chmod +x /opt/lab/mkfs.${filesystem}`;

test.each([
  // mke2fs writes the primary superblock last, and mkfs.xfs clears its sb_inprogress last.
  ["ext4", "dd if=/dev/zero of=${!#} bs=1K seek=1 count=1 conv=fsync"],
  ["xfs", "printf '\\001' | dd of=${!#} bs=1 seek=126 conv=fsync"],
])("a new volume is formatted by the next instance if one ends in the middle of mkfs.%s", async (filesystem, undo) => {
  await server.launch({ image: fatalMkfs(filesystem, undo) });
  await server.until("test -e /run/made");
  const guest = await server.launch();
  await guest.waitForConsole(/state=(failed|ready)/);
  expect(guest.console).toContain(`formatting it as ${filesystem}`);
  expect(await mounts()).toBe(MOUNTED);
});

test("a volume that was filled by hand after an unfinished mkfs keeps its files, also when it is damaged later", async () => {
  await server.launch({ image: fatalMkfs("ext4", ":") });
  await server.until("test -e /run/made");
  await server.terminate();
  await onDisk("data", "debugfs -w -R 'mkdir kept' $0");
  expect(await (await server.boot()).run("ls /srv/data")).toContain("kept");

  await server.terminate();
  await onDisk("data", "head -c 1M /dev/zero >$0");
  const guest = await server.launch();
  await guest.waitForConsole(/state=(failed|ready)/);
  expect(guest.console).toContain("neither blank nor ext4");
});

test.each([
  ["blkid fails", "printf '#!/bin/sh\\nexit 4' >/opt/lab/blkid; chmod +x /opt/lab/blkid"],
  ["wipefs fails", "ln -s /bin/false /opt/lab/wipefs"],
  // No driver has major number 60.
  ["the device cannot be opened", "for node in /dev/nvme*; do rm $node; mknod $node b 60 0; done"],
])("a blank volume is not formatted when %s", async (_, image) => {
  const guest = await server.launch({ image });
  await guest.waitForConsole(/FAILED at step volumes: data .* neither blank nor ext4/);
  expect(guest.console).not.toContain("formatting");
  expect(await onDisk("data", "wipefs $0")).toBe("");
});

test("a link named like a Xen disk is not taken for a volume that is still to come", async () => {
  const { id } = server.volume("data");
  const guest = await server.launch({
    without: [id],
    image: "for letter in f g h; do ln -s nvme2n1 /dev/xvd$letter; done",
  });
  await guest.waitForConsole(/step volumes/);
  await guest.run("sleep 0.5");
  await server.attach(id);
  await guest.waitForConsole(/state=ready/);
  expect(await server.variable("BERTH_DATA_DEVICE")).toBe("/dev/nvme3n1");
  expect(await onDisk("raw", "wipefs $0")).toBe("");
});

test("a service that starts without its volume cannot write to the root disk instead", async () => {
  const guest = await server.boot();
  guest.faults.bootDelay = Infinity;
  await guest.reboot();
  expect((await guest.tryRun("touch /srv/data/file")).output).toContain("Operation not permitted");
});

test("a lost volume stops the service, which starts again once the volume is back", async () => {
  const guest = await server.boot();
  const volume = server.volume("write-log");
  await guest.run("echo kept >/srv/data/log/file");
  const output = await server.after(() => server.detach(volume), /state=failed/);
  expect(output).toContain(`write-log (${volume.id}) is gone or not mounted`);
  expect(await server.guests.client.get(server.eni("main").privateIps[0]!, 8080)).toBeUndefined();

  await server.after(() => server.attach(volume.id), /state=ready/);
  expect(await guest.run("cat /srv/data/log/file")).toBe("kept");
});

// Not ext4: growing it while it is mounted takes CAP_SYS_RESOURCE, which root lacks in many sandboxes.
test("xfs grows with its volume, under the running service", async () => {
  const guest = await server.boot();
  const size = "$(df --output=size /srv/data/log | tail -n 1)";
  const before = await guest.run(`echo ${size}`);
  await server.lab.call("ec2", "ModifyVolume", { VolumeId: server.volume("write-log").id, Size: 2 });
  await server.until(`((${size} >= 2 * ${before}))`);
  expect(guest.console.match(/step start/g)).toHaveLength(1);
});

test("a filesystem that cannot grow is reported for as long as that lasts", async () => {
  const guest = await server.boot();
  await guest.run("printf '#!/bin/sh\\necho no room >&2; exit 1' >/opt/lab/xfs_growfs; chmod +x /opt/lab/xfs_growfs");
  const { id, sizeGib } = server.volume("write-log");
  const grow = (more: number) => () => server.lab.call("ec2", "ModifyVolume", { VolumeId: id, Size: sizeGib + more });
  await server.after(grow(1), /state=ready.* since=\d+ could not grow write-log: no room\n/);

  await guest.run("rm /opt/lab/xfs_growfs");
  await server.after(grow(2), /state=ready every=\d+\n/);
});

test("the service's files follow its user to another number, and those of others stay theirs", async () => {
  const files = "/srv/data/db /srv/data/db/file /srv/data/link /srv/data/roots /srv/data/shared";
  await (
    await server.boot()
  ).run(`setpriv --reuid app --regid app --clear-groups sh -ec '
    cd /srv/data; mkdir -m 700 db; echo kept >db/file; ln -s /etc/passwd link'; touch /srv/data/{roots,shared}; chgrp app /srv/data/shared`);
  const guest = await server.boot({ image: "useradd other" });

  expect(await guest.run(`stat -c %U:%G ${files} /etc/passwd | xargs`)).toBe(
    "app:app app:app app:app root:root root:app root:root",
  );
  expect(await guest.run("runuser -u app cat /srv/data/db/file")).toBe("kept");
});

test("a volume that is busy for a while after the stop is unmounted all the same", async () => {
  const guest = await server.boot();
  // This lets go of the volume only once an umount has failed.
  await guest.run(
    "cd /srv/data; setsid sh -c 'until grep -qs busy /run/berth/umount; do sleep 0.1; done' &>/dev/null &",
  );

  expect(await server.after(() => guest.reboot(), /state=ready/)).not.toContain("could not unmount");
});
