import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { addressOf } from "../lab";
import type { Call } from "../lab/record";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../roll/deployment";

const DATA = VOLUME.volumes.data.mountPoint;

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site?.stop());

async function deploy(name: string, more: Partial<Spec> = {}, subnetIds?: string[]) {
  const start = `echo $BERTH_REASON >/etc/reason\n! grep -qs corrupt ${DATA}/row || exit 1\n${SERVICE.start}`;
  const spec = { ...SERVICE, ...VOLUME, name, servers: ["a"], start, ...more };
  const group = await Deployment.create(site, spec, { subnetIds });
  const write = (text: string) => group.guestOf("a").run(`echo ${text} >${DATA}/row; sync -f ${DATA}`);
  const held = () => group.guestOf("a").machine.volumes()[0]!.id;
  return {
    group,
    write,
    held,
    read: () => group.guestOf("a").run(`cat ${DATA}/row`),
    volumeIds: () =>
      site.lab
        .volumes(group.tagsOf("a"))
        .filter(({ root }) => !root)
        .map(({ id }) => id),
    async snapshotOf(text: string): Promise<string> {
      await write(text);
      return (await site.lab.call("ec2", "CreateSnapshot", { VolumeId: held() })).snapshotId;
    },
    use(data: object, allowDestroy = false) {
      group.generate({ servers: { a: { volumes: { data } } }, protect: !allowDestroy }, { allowDestroy });
    },
  };
}

test.concurrent(
  "a failed restore loses nothing, a roll restores a server that is down, and the way back stays open",
  async () => {
    const { group, write, read, held, volumeIds, snapshotOf, use } = await deploy("restored");
    const original = held();
    const [refused, bad, good] = [await snapshotOf("sunday"), await snapshotOf("corrupt"), await snapshotOf("monday")];
    await write("tuesday");
    expect((await group.berth("status", "restored")).stdout).toContain(
      `a: volume data: its latest snapshot is ${good}`,
    );

    const when = ({ params }: Call) => params.SnapshotId === refused;
    site.lab.inject({ kind: "error", code: "UnauthorizedOperation", action: "CreateVolume", when });
    use({ restoreFrom: refused });
    expect((await group.tf.tryApply()).stderr).toContain("UnauthorizedOperation");
    expect(await group.serving()).toEqual({ a: "v1" });
    expect((await group.status()).servers).toMatchObject([{ volumes: [{ id: original }], keptVolumes: [] }]);

    use({ restoreFrom: bad, keep: ["original", refused] });
    expect((await group.tf.tryApply()).code).toBe(1);
    expect(await group.serving()).toEqual({ a: "down" });

    use({ restoreFrom: good, keep: ["original", refused, bad] });
    const stdout = expect.stringContaining(`volume data becomes a new one from ${good}`);
    expect(await group.berth("roll", "--yes")).toMatchObject({ code: 0, stdout });
    expect(await read()).toBe("monday");
    expect(await group.guestOf("a").run("cat /etc/reason")).toBe("replacement");
    const status = await group.berth("status", "restored");
    expect(status).toMatchObject({ code: 0, stdout: expect.stringContaining(`${original}, the original, is kept`) });
    const all = volumeIds();
    expect(all).toHaveLength(3);

    await site.lab.call("ec2", "DeleteSnapshot", { SnapshotId: good });
    use({ keep: [refused, bad, good] });
    await group.tf.apply();
    expect({ volume: held(), row: await read(), all: volumeIds() }).toEqual({ volume: original, row: "tuesday", all });

    const holder = group.holder("a");
    use({ keep: [good] }, true);
    await group.tf.apply();
    expect({ holder: group.holder("a"), count: volumeIds().length }).toEqual({ holder, count: 2 });
    expect((await group.tf.plan()).changes).toEqual({});
  },
);

test.concurrent(
  "in instance mode, a plan refuses a snapshot that is not there or too large, and an apply restores one",
  async () => {
    const { group, write, read, volumeIds, snapshotOf, use } = await deploy("restored-instance", { mode: "instance" });
    const restoreFrom = await snapshotOf("monday");
    await write("tuesday");

    use({ restoreFrom: "snap-0bad" });
    expect((await group.tf.tryPlan()).stderr.replace(/\s+/g, " ")).toContain("no completed snapshot snap-0bad");

    const { volumeId } = await site.lab.call("ec2", "CreateVolume", {
      AvailabilityZone: site.network.zones[0],
      Size: 2,
    });
    const larger = (await site.lab.call("ec2", "CreateSnapshot", { VolumeId: volumeId })).snapshotId;
    use({ restoreFrom: larger, keep: ["original", "snap-0bad"] });
    expect((await group.tf.tryPlan()).stderr.replace(/\s+/g, " ")).toContain(`snapshot ${larger} of up to 1 GiB`);

    use({ restoreFrom, keep: ["original", "snap-0bad", larger] });
    await group.tf.apply();
    await group.settle();
    expect({ row: await read(), count: volumeIds().length }).toEqual({ row: "monday", count: 2 });
  },
);

test.concurrent("a server leaves a lost zone with its Elastic IP", async () => {
  const { lab, network } = site;
  const interfaces = { main: { elasticIp: true } };
  const { group, read, volumeIds, snapshotOf, use } = await deploy("moved", { interfaces }, network.subnetIds);
  const publicIp = () => addressOf(lab.world, group.guestOf("a").machine.interfaces()[1]!)?.publicIp;
  const [restoreFrom, address] = [await snapshotOf("monday"), publicIp()];
  const lost = group.guestOf("a");
  await lost.powerOff();
  const release = lab.stickShutdown(lost.id);

  use({ restoreFrom });
  const apply = group.tf.tryApply({ vars: { subnet_ids: { a: network.subnetIds[1] } } });
  await site.guests.client.waitForReply(address!, 8080, { timeoutMs: 300_000 }).finally(release);

  expect(await apply).toMatchObject({ code: 0 });
  expect(group.guestOf("a").machine.instance.zone).toBe(network.zones[1]);
  expect({ row: await read(), address: publicIp(), count: volumeIds().length }).toEqual({
    row: "monday",
    address,
    count: 2,
  });
});
