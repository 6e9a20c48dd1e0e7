/** The starters and the README's first spec, as they are written, on real systemd with real squid, etcd, PostgreSQL and iptables. */
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { parse } from "yaml";
import { starterSpec } from "../../src/init";
import { type Starter, STARTERS } from "../../src/init/starters";
import type { Network, Params } from "../lab";
import { type GuestLab, startGuestLab } from "../lab/guest";
import { useSystemd } from "../lab/guest/systemd";
import { variants } from "../support/thorough";
import { subnetsFor } from "./deployment";
import { inputsOf, moduleOf, ROOT, specOf } from "./examples";
import { Group } from "./starters/group";
import { askProxy, expectOnlyPublicWeb, REFUSALS } from "./starters/refusals";
import { PRIVATE, PUBLIC, serveInGuest, serveOnRouter } from "./starters/stand-ins";
import { expectMetadataRefused, hostBehind, throughProxy, type User, USERS } from "./starters/users";

let site: GuestLab;
let network: Network;
beforeAll(async () => {
  site = await startGuestLab();
  await useSystemd(site.guests);
  await serveOnRouter(site);
  network = await site.lab.network();
});
afterAll(() => site?.lab.stop());

async function fromExample(starter: Starter): Promise<Group> {
  const group = new Group(site, specOf(starter), await inputsOf(starter, site.lab, network));
  cpSync(moduleOf(starter), group.tf.path("group"), { recursive: true });
  return group;
}

async function fromApp(starter: Starter): Promise<Group> {
  const spec = parse(starterSpec(starter, { name: `app-${starter}` }));
  return new Group(site, spec, await inputsOf(starter, site.lab, network)).useApp(starter);
}

const fromText = (text: string, inputs: Params) => Group.fromText(site, text, { ami_id: network.images[0], ...inputs });

/** As `berth init --network` writes it. The lab's VPCs must not share addresses. */
const inOwnNetwork = (starter: Starter, vpc_cidr: string) =>
  fromText(starterSpec(starter, { name: `own-${starter}`, network: true }), { vpc_cidr });

/** Asks every server each second while a change goes on, and resolves to the most that failed together. */
async function mostDownDuring(change: Promise<unknown>, group: Group, user: User): Promise<number> {
  const rounds: Promise<boolean[]>[] = [];
  const timer = setInterval(() => rounds.push(Promise.all(group.servers.map(user.isServed))), 1000);
  await Promise.all([change, user.workDuring?.(change)]).finally(() => clearInterval(timer));
  return Math.max(...(await Promise.all(rounds)).map((round) => round.filter((isServed) => !isServed).length));
}

async function deploy(starter: Starter, group: Group): Promise<void> {
  if (starter === "cluster") await group.authority();
  if (starter === "postgres") await group.database();
  await group.converge();
  await group.settle();
}

/** Resolves to a function that makes a change, which must take down one server at most and leave all as they were. */
async function use(starter: Starter, group: Group) {
  const { servers } = group;
  const user = await USERS[starter](group);
  await user.expectSatisfied();
  const unchanged = servers.map((server) => ({ identity: group.view(server).identity, whole: true }));

  return async function survives(change: () => Promise<unknown>): Promise<void> {
    const settled = change().then(() => group.settle());
    expect(await mostDownDuring(settled, group, user)).toBeLessThanOrEqual(1);
    expect(servers.map((server) => group.view(server))).toMatchObject(unchanged);
    await user.expectSatisfied();
  };
}

async function roll(group: Group): Promise<void> {
  group.tf.setVars({ ami_id: network.images[1] });
  await group.converge();
  await group.settle();
  for (const server of group.servers) expect(group.view(server).instance!.imageId).toBe(network.images[1]);
}

test.concurrent.each(Object.keys(STARTERS) as Starter[])(
  "%s refuses what it should, and works when deployed and after a new image, a lost instance and a reboot",
  async (starter) => {
    const { lab } = site;
    const group = starter === "cluster" ? inOwnNetwork(starter, "10.1.0.0/16") : await fromExample(starter);
    const { servers } = group;
    await deploy(starter, group);
    await REFUSALS[starter](group);
    const survives = await use(starter, group);

    await survives(() => roll(group));

    await survives(async () => {
      const lost = group.holder("a")!;
      await lost.powerOff();
      await lab.call("ec2", "TerminateInstances", { InstanceId: [lost.id] });
      await lab.waitFor("the termination", () => group.holder("a") !== lost);
      if (group.spec.mode === "instance") await group.converge();
    });

    await survives(async () => {
      const guest = group.holder(servers.at(-1)!)!;
      const from = guest.console.length;
      await lab.call("ec2", "RebootInstances", { InstanceId: [guest.id] });
      await guest.waitForConsole(/step stop[^]*state=starting/, { from });
    });

    const launched = group.guests().map(({ machine }) => machine.instance.tags["berth:server"]);
    expect(launched).toEqual([...servers, ...servers, "a"]);
    // ens5 is a throwaway in autoscaling mode, and stays with the image's network manager.
    expect(group.consoles()).not.toMatch(group.spec.mode === "instance" ? /restored/ : /restored (?!ens5)/);
    expect(group.consoles()).not.toContain("script exited with");
    expect((await group.tf.plan()).changes).toEqual({});
    expect(await group.berth("status", group.name)).toMatchObject({ code: 0 });
    group.freeze();
  },
);

test.concurrent.each(variants<Starter>(["nat", "licence-server"], ["proxy", "cluster", "postgres"]))(
  "the app of %s works when deployed and after a new image, and then refuses what it should",
  async (starter) => {
    const group = await fromApp(starter);
    await deploy(starter, group);
    const survives = await use(starter, group);

    await survives(() => roll(group));

    await REFUSALS[starter](group);
    expect((await group.tf.plan()).changes).toEqual({});
    group.freeze();
  },
);

test.concurrent("the README's first spec sends requests from its Elastic IPs, and only to the public web", async () => {
  const [, text] = /^```yaml\n(.*?)^```/ms.exec(readFileSync(join(ROOT, "README.md"), "utf8"))!;
  const group = fromText(text!, { name: "readme", subnet_ids: subnetsFor(network, parse(text!).servers) });
  await group.converge();
  await group.settle();

  const enis = group.servers.flatMap((server) => Object.values(group.view(server).identity.interfaces));
  expect(enis).not.toEqual([]);
  for (const { id, privateIps, elasticIp } of enis) {
    expect(await throughProxy(group, privateIps[0]!)).toMatchObject({ status: 200, body: elasticIp! });
    expect(await group.admits(id, 3128)).toBe(true);
    await expectMetadataRefused(group, privateIps[0]!);
  }
  await expectOnlyPublicWeb(group, group.eni("a").privateIps[0]!);
  group.freeze();
});

/** One server of a starter, with the lines that docs/starters.md shows for it put in at the place that it marks. */
async function opened(starter: "proxy" | "nat", edit = (text: string) => text): Promise<Group> {
  const section = readFileSync(join(ROOT, "docs/starters.md"), "utf8").split(`## \`${starter}\``)[1]!;
  const lines = /^```text\n(.*?)^```/ms.exec(section)![1]!.replace(/^(?=.)/gm, "  ");
  const text = starterSpec(starter, { name: `open-${starter}` }).replace("[a, b]", "[a]");
  const inputs = await inputsOf(starter, site.lab, network);
  delete inputs.subnet_ids.b;
  delete inputs.route_table_ids?.internet.b;
  const group = fromText(edit(text.replace(/# To open .*\n/, (mark) => mark + lines)), inputs);
  await deploy(starter, group);
  return group;
}

test.concurrent("a proxy can be opened to a private host and a further port, and kept to some sites", async () => {
  const group = await opened("proxy", (text) =>
    text
      .replace(/#(?=acl|http_access)/g, "")
      .replace(/# To open another port.*\n/, "$&  acl alt port 8080\n  http_access allow alt\n"),
  );
  await serveInGuest(group.holder("a")!);
  const ask = (host: string) => askProxy(group, group.eni("a", "egress1").privateIps[0]!, `GET http://${host}/`);
  const open = ["198-51-100-2.example.com", "10-99-0-1.example.com:8080", "198-51-100-2.example.com:8080"];
  const closed = ["198-51-100-2.test", PUBLIC, "10-99-0-1.example.com", "172-31-99-1.example.com:8080"];

  expect(await Promise.all(open.map(ask))).toEqual([200, 200, 200]);
  expect(await Promise.all(closed.map(ask))).toEqual([403, 403, 403, 403]);
  group.freeze();
});

test.concurrent("a NAT server can be opened to a private range", async () => {
  const group = await opened("nat");
  const host = await hostBehind(group, "a");

  expect(await host.get(PRIVATE[0]!)).toBeDefined();
  expect(await host.get(PRIVATE[1]!, 2)).toBeUndefined();
  group.freeze();
});

// Its eth0 is pinned and has no public address, so unlike the others it has no way to packages.
test.concurrent("licence-server starts on the stock image in a network of its own", async () => {
  const group = inOwnNetwork("licence-server", "10.2.0.0/16");
  await group.converge();
  await group.settle();
  await (await USERS["licence-server"](group)).expectSatisfied();
  group.freeze();
});
