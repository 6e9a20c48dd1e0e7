/** The starter postgres under constant writes. starters.guest.test.ts takes it through a roll, a crash and a reboot. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { starterSpec } from "../../src/init";
import { type GuestLab, startGuestLab } from "../lab/guest";
import { useSystemd } from "../lab/guest/systemd";
import { subnetsFor } from "./deployment";
import { Group } from "./starters/group";

const quickStarter = (name: string) =>
  starterSpec("postgres", { name })
    .replace("rollout:\n", "$&  minHealthySeconds: 2\n")
    // Guests share a kernel, which would refuse a copy of a filesystem that another has mounted.
    .replace("filesystem: xfs\n", "$&    mountOptions: nouuid\n");

let site: GuestLab;
beforeAll(async () => {
  site = await startGuestLab();
  await useSystemd(site.guests);
});
afterAll(() => site?.lab.stop());

test("no write is lost to a changed setting, a refused one, a restore of the primary or a third server", async () => {
  const network = await site.lab.network();
  let text = quickStarter("changed");
  const inputs = { ami_id: network.images[0], subnet_ids: subnetsFor(network, ["a", "b", "c"]) };
  const group = Group.fromText(site, text, inputs);
  const database = await group.database();
  await group.converge();
  await group.settle();

  async function change(from: string, to: string) {
    group.generate((text = text.replace(from, to)));
    const applied = group.tf.tryApply().finally(() => group.settle());
    await database.writeDuring(applied);
    expect(await database.audit()).toMatchObject({ lost: [], primaries: 1 });
    return applied;
  }
  const settings = (name: string) => Promise.all(group.servers.map((server) => database.ask(`SHOW ${name}`, server)));
  const starts = () => Promise.all(group.servers.map((it) => database.ask("SELECT pg_postmaster_start_time()", it)));

  const before = await starts();
  expect(await change("work_mem = 16MB", "work_mem = 32MB")).toMatchObject({ code: 0 });
  const refused = await change("work_mem = 32MB", "work_mem = lots");
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("lots")]);
  expect([await settings("work_mem"), await starts()]).toEqual([["32MB", "32MB"], before]);

  text = text.replace("work_mem = lots", "work_mem = 32MB");
  const VolumeId = group.view("a").identity.volumes.data;
  const { snapshotId } = await site.lab.call("ec2", "CreateSnapshot", { VolumeId });
  expect(await change("shared_buffers = 2GB", "shared_buffers = 1GB")).toMatchObject({ code: 0 });
  expect([await settings("shared_buffers"), await database.primary()]).toEqual([["1GB", "1GB"], "a"]);
  expect(group.guests()).toHaveLength(2);

  const restored = `servers: { a: { volumes: { data: { restoreFrom: ${snapshotId} } } }, b: {} }`;
  expect(await change("servers: [a, b]", restored)).toMatchObject({ code: 0 });
  expect(await database.primary()).toBe("b");

  group.servers.push("c");
  expect(await change("b: {} }", "b: {}, c: {} }")).toMatchObject({ code: 0 });
  expect(group.guests()).toHaveLength(4);
  expect(await group.berth("status", group.name)).toMatchObject({ code: 0 });
  group.freeze();
}, 1_500_000);

test("a primary from a snapshot leaves a replica's later writes alone, and a retired replica returns as a copy", async () => {
  const network = await site.lab.network({ cidr: "10.1.0.0/16" });
  const text = quickStarter("rewound");
  const inputs = { ami_id: network.images[0], subnet_ids: subnetsFor(network, ["a", "b"]) };
  const group = Group.fromText(site, text, inputs);
  const database = await group.database();
  await group.converge();
  await group.settle();
  await group.holder("a")!.run("sync -f /var/lib/pgsql");
  const { snapshotId } = await site.lab.call("ec2", "CreateSnapshot", {
    VolumeId: group.view("a").identity.volumes.data,
  });
  await database.audit();

  // Without its service it cannot step down.
  await group.holder("a")!.run("systemctl stop postgres");
  await group.holder("a")!.waitForConsole(/state=unhealthy/);
  const restored = `a: { volumes: { data: { restoreFrom: ${snapshotId} } } }`;
  group.generate(text.replace("servers: [a, b]", `servers: { ${restored}, b: {} }`));
  expect((await group.tf.tryApply()).code).toBe(1);
  expect(group.consoles()).toContain("A replica has later writes");

  const b = group.holder("b")!;
  await b.run("BERTH_REASON=retirement bash -e /var/lib/berth/stop && systemctl stop attach-eni");
  await group.tf.apply();
  await b.run("set -a; . /etc/berth/environment; bash -e /var/lib/berth/start");
  expect(await database.ask("SELECT to_regclass('rows') IS NULL", "b")).toBe("t");
}, 1_500_000);
