/** The committed modules of the examples, as they are, with the real agent and stand-ins for their software. */
import { cpSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Guest } from "../lab/guest";
import { Deployment, type Site, startSite } from "../roll/deployment";
import { Hcl, moduleCall, type ServerView, viewServer } from "./deployment";
import { EquippedGuest } from "./equipped-guest";
import { EXAMPLES, inputsOf, moduleOf, specOf } from "./examples";

interface Replaced {
  guest: Guest;
  predecessor: string;
  interfaces: ServerView["identity"]["interfaces"];
  /** The pinned address of every server of the group. */
  addresses: Record<string, string>;
}

interface Service {
  port: number;
  /** Run on each first instance. */
  use?: string;
  expectWorking(server: Replaced): Promise<void>;
}

const SERVICES: Record<string, Service> = {
  cluster: {
    port: 2379,
    async expectWorking({ guest, predecessor, interfaces, addresses }) {
      const members = Object.entries(addresses).map(([name, address]) => `${name}=http://${address}:2380`);
      const starts = (await guest.run("cat /var/lib/etcd/data/starts")).split("\n");
      expect(starts).toEqual([predecessor, guest.id].map((id) => `${id} ${members.sort().join()}`));
      const health = await site.guests.client.get(interfaces.main!.privateIps[0]!, 2379, "/health", 10_000);
      expect(health).toMatchObject({ status: 200 });
    },
  },
  "licence-server": {
    port: 8080,
    use: "cat /sys/class/net/ens5/address >/var/lib/licences/host-id",
    async expectWorking({ guest, interfaces }) {
      const { mac, privateIps } = interfaces.main!;
      expect(await guest.run("cat /var/lib/licences/host-id /sys/class/net/ens5/address")).toBe(`${mac}\n${mac}`);
      expect(site.lab.world.targets.filter(({ id }) => id === privateIps[0])).toMatchObject([{ state: "healthy" }]);
    },
  },
  nat: {
    port: 8080,
    async expectWorking({ guest, interfaces }) {
      const { mac, privateIps, elasticIp } = interfaces.main!;
      const link = await guest.run(`grep -l ${mac} /sys/class/net/*/address | cut -d / -f 5`);
      const rules = await guest.run("iptables -t nat -S POSTROUTING");
      expect(rules).toBe(`-A POSTROUTING -o ${link} -j SNAT --to-source ${privateIps[0]}`);
      expect(await guest.run("sysctl -n net.ipv4.ip_forward")).toBe("1");
      expect(await guest.run('curl -sS -m 10 "http://$LAB_ECHO"')).toBe(elasticIp);
    },
  },
  proxy: {
    port: 3128,
    async expectWorking({ guest, interfaces }) {
      const seenFromOutside = await guest.run(`
        for address in $(awk '/^tcp_outgoing_address/ { print $2 }' /etc/squid/squid.conf); do
          curl -sS -m 10 -w '\\n' --interface "$address" "http://$LAB_ECHO"
        done`);
      expect(seenFromOutside.split("\n")).toEqual([interfaces.egress2!.elasticIp, interfaces.egress1!.elasticIp]);
    },
  },
};

let site: Site;
beforeAll(async () => {
  site = await startSite({ realWatchdog: true });
  site.guests.createGuest = (machine, rack) => new EquippedGuest(machine, rack);
});
afterAll(() => site.stop());

async function deploy(example: string, port: number): Promise<Deployment> {
  const { lab, network, images } = site;
  const inputs = { ...(await inputsOf(example, lab, network)), ami_id: new Hcl("var.ami_id") };
  const tf = lab.workspace({ "main.tf": `variable "ami_id" {}\n${moduleCall("group", inputs)}` });
  cpSync(moduleOf(example), tf.path("group"), { recursive: true });
  await tf.apply({ vars: { ami_id: images.v1 } });
  const group = new Deployment(site, specOf(example), tf, port);
  await group.settle();
  return group;
}

test.concurrent.each(EXAMPLES)("%s deploys, and rolls to a new image one server at a time", async (example) => {
  const { lab, guests, images } = site;
  const { servers, mode } = specOf(example);
  const service = SERVICES[example]!;
  const view = () => servers.map((server) => viewServer(lab, example, server));
  const group = await deploy(example, service.port);
  const before = view();
  for (const { instance } of before) if (service.use) await guests.get(instance!.id).run(service.use);

  group.tf.setVars({ ami_id: images.v2 });
  const rolled = await (mode === "instance" ? group.roll() : group.apply());

  expect(rolled).toMatchObject({ result: { code: 0 }, down: servers, mostDown: 1 });
  expect(await group.serving()).toEqual(Object.fromEntries(servers.map((server) => [server, "v2"])));
  await group.settle();
  expect(view()).toMatchObject(before.map(({ identity }) => ({ identity, whole: true })));
  for (const [index, { instance, identity }] of before.entries()) {
    await service.expectWorking({
      guest: guests.get(group.holder(servers[index]!)),
      predecessor: instance!.id,
      interfaces: identity.interfaces,
      addresses: group.addresses(),
    });
  }
  expect((await group.tf.plan()).changes).toEqual({});
  expect(await group.status()).toMatchObject({ code: 0, servers: servers.map(() => ({ health: "up" })) });
  expect(group.launched(rolled.span)).toEqual(servers);
});
