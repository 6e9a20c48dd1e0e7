/** Each starter as its users meet it. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "@jest/globals";
import { PrivateHost } from "../../lab/guest/private-host";
import { ADDRESSES } from "../../lab/guest/vpc";
import type { Group } from "./group";

export interface User {
  /** Whether a server does its job at this moment. */
  isServed(server: string): Promise<boolean>;
  /** Is at work for as long as a change takes. */
  workDuring?(change: Promise<unknown>): Promise<void>;
  expectSatisfied(): Promise<void>;
}

export const PATIENCE_MS = 10_000;
let hostCount = 0;

export function throughProxy(group: Group, address: string, host = ADDRESSES.echo) {
  return group.site.guests.client.get(address, 3128, `http://${host}/`, PATIENCE_MS);
}

/** A proxy that fetches from there hands out the role's keys. */
export async function expectMetadataRefused(group: Group, address: string): Promise<void> {
  expect(await throughProxy(group, address, ADDRESSES.metadata)).toMatchObject({ status: 403 });
}

/** A new machine whose packets go to a NAT server. */
export function hostBehind({ site, inputs }: Group, server: string, range = "10.0.10"): Promise<PrivateHost> {
  const address = `${range}.${200 + hostCount++}`;
  return PrivateHost.create(site.lab, site.guests.vpc, address, inputs.route_table_ids.internet[server]);
}

async function proxy(group: Group): Promise<User> {
  const enis = Object.fromEntries(
    group.servers.map((it) => [it, [group.eni(it, "egress1"), group.eni(it, "egress2")]]),
  );
  return {
    isServed: async (server) => (await throughProxy(group, enis[server]![0]!.privateIps[0]!))?.status === 200,
    async expectSatisfied() {
      for (const { id, privateIps, elasticIp } of Object.values(enis).flat()) {
        expect(await group.admits(id, 3128)).toBe(true);
        expect(await throughProxy(group, privateIps[0]!)).toMatchObject({ status: 200, body: elasticIp! });
        await expectMetadataRefused(group, privateIps[0]!);
      }
    },
  };
}

async function nat(group: Group): Promise<User> {
  const hosts: Record<string, PrivateHost> = {};
  for (const server of group.servers) hosts[server] = await hostBehind(group, server);
  return {
    isServed: async (server) => (await hosts[server]!.publicAddress()) !== undefined,
    async expectSatisfied() {
      for (const server of group.servers)
        expect(await hosts[server]!.publicAddress()).toBe(group.eni(server).elasticIp!);
    },
  };
}

async function cluster(group: Group): Promise<User> {
  const authority = await group.authority();
  const members = Object.fromEntries(group.servers.map((server) => [server, group.eni(server).privateIps[0]!]));
  const base64 = (text: string) => Buffer.from(text).toString("base64");
  const ask = (address: string, verb: string, request: object) => authority.ask(address, `kv/${verb}`, request);
  const written: string[] = [];

  // As a client of etcd does, it tries each member once.
  async function write(): Promise<void> {
    const key = base64(`key-${String(written.length).padStart(4, "0")}`);
    for (const address of Object.values(members)) {
      if (await ask(address, "put", { key, value: key }).catch(() => false)) return void written.push(key);
    }
    throw new Error(`No member took write ${written.length}, so the cluster had no quorum`);
  }

  return {
    isServed: (server) => authority.ask(members[server]!, "maintenance/status").then(Boolean, () => false),
    async workDuring(change) {
      const ended = Promise.allSettled([change]);
      do await write();
      while (!(await Promise.race([ended, sleep(2000)])));
    },
    async expectSatisfied() {
      await write();
      for (const address of Object.values(members)) {
        const { kvs } = await ask(address, "range", { key: base64("key-"), range_end: base64("key.") });
        expect(kvs.map(({ value }: { value: string }) => value)).toEqual(written);
      }
    },
  };
}

async function postgres(group: Group): Promise<User> {
  const database = await group.database();
  const addresses = Object.fromEntries(group.servers.map((server) => [server, group.eni(server).privateIps[0]!]));
  return {
    isServed: (server) => group.site.guests.vpc.accepts(addresses[server]!, 5432),
    workDuring: async (change) => void (await database.writeDuring(change)),
    expectSatisfied: async () => expect(await database.audit()).toMatchObject({ lost: [], primaries: 1 }),
  };
}

async function licenceServer(group: Group): Promise<User> {
  const { lab, guests } = group.site;
  const { id, mac, privateIps } = group.eni("a");
  const hostId = () => guests.client.get(privateIps[0]!, 8080, "/", PATIENCE_MS);
  await group.holder("a")!.run(`echo 'for ${mac}' >/var/lib/licences/licence; sync /var/lib/licences/licence`);
  return {
    isServed: async () => (await hostId())?.status === 200,
    async expectSatisfied() {
      expect(await group.admits(id, 8080)).toBe(true);
      expect(await hostId()).toMatchObject({ status: 200, body: `${mac}\n` });
      expect(await group.holder("a")!.run("cat /var/lib/licences/licence")).toBe(`for ${mac}`);
      if (!group.spec.targets) return;
      const targets = () => lab.world.targets.filter((target) => target.id === privateIps[0]);
      await lab.waitFor("a healthy target", () => targets().some(({ state }) => state === "healthy"));
      expect(targets()).toHaveLength(1);
    },
  };
}

export const USERS = { proxy, nat, cluster, postgres, "licence-server": licenceServer };
