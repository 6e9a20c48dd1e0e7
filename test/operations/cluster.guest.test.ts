/** The cluster starter, with real etcd, through changes of its size under constant writes. */
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { generateModule } from "../../src";
import { type GuestLab, startGuestLab } from "../lab/guest";
import { useSystemd } from "../lab/guest/systemd";
import { subnetsFor } from "../scenarios/deployment";
import { specOf } from "../scenarios/examples";
import { Group } from "../scenarios/starters/group";
import { IS_THOROUGH } from "../support/thorough";

const NAMES = ["a", "b", "c", "d", "e"];
const base64 = (text: string) => Buffer.from(text).toString("base64");

let site: GuestLab;
beforeAll(async () => {
  site = await startGuestLab();
  await useSystemd(site.guests);
});
afterAll(() => site?.lab.stop());

test("from three servers to five and back, through a crash, no acknowledged write is lost", async () => {
  const { lab } = site;
  const network = await lab.network();
  const subnet_ids = subnetsFor({ ...network, subnetIds: network.privateSubnetIds }, NAMES);
  // The starter as it is written, but for the wait between one server and the next.
  const spec = { ...specOf("cluster"), rollout: { minHealthySeconds: 6 } };
  const group = new Group(site, spec, { ami_id: network.images[0], subnet_ids });
  const addressOf = (server: string) => group.eni(server).privateIps[0]!;
  const authority = await group.authority();
  const ask = authority.ask.bind(authority);
  let addresses: string[] = [];

  async function resize(servers: string[], retired: string[] = []): Promise<void> {
    generateModule({ ...spec, servers, retired }, { out: group.tf.path("group") });
    group.servers.splice(0, Infinity, ...servers);
    await group.converge();
    await group.settle();
    addresses = servers.map(addressOf);
    const { members } = await ask(addresses[0]!, "cluster/member/list");
    expect(members.map(({ name }: { name: string }) => name).sort()).toEqual(servers);
  }

  async function lead(server: string): Promise<void> {
    const { header } = await ask(addressOf(server), "maintenance/status");
    const targetID = header.member_id;
    await Promise.any(addresses.map((address) => ask(address, "maintenance/transfer-leadership", { targetID })));
  }

  await resize(["a", "b", "c"]);
  const [acknowledged, refused]: [string[], string[]] = [[], []];
  let isWriting = true;
  const writer = (async () => {
    for (let count = 0; isWriting; count++, await sleep(500)) {
      const key = base64(`key-${count}`);
      let isTaken = false;
      for (const address of addresses) isTaken ||= await ask(address, "kv/put", { key, value: key }).catch(() => false);
      (isTaken ? acknowledged : refused).push(key);
    }
  })();

  try {
    await resize(NAMES);

    await lead("d");
    const lost = group.holder("d")!;
    await lost.powerOff();
    await lab.call("ec2", "TerminateInstances", { InstanceId: [lost.id] });
    await lab.waitFor("the termination", () => group.holder("d") !== lost);
    await group.settle();
    if (IS_THOROUGH) {
      group.tf.setVars({ ami_id: network.images[1] });
      await resize(NAMES);
    }

    await lead("e");
    const leader = group.holder("e")!;
    await resize(["a", "b", "c"], ["d", "e"]);
    expect(leader.console).toContain("Leadership transferred");
    if (IS_THOROUGH) await resize(["a", "b", "c", "d"], ["e"]);
  } finally {
    isWriting = false;
    await writer;
  }

  for (const address of addresses) {
    const { kvs } = await ask(address, "kv/range", { key: base64("key-"), range_end: base64("key.") });
    const stored = new Set(kvs.map(({ value }: { value: string }) => value));
    expect(acknowledged.filter((key) => !stored.has(key))).toEqual([]);
  }
  expect(acknowledged.length).toBeGreaterThan(20);
  expect(refused).toEqual([]);
});
