import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { setTimeout as sleep } from "node:timers/promises";
import type { Spec } from "../../src";
import type { Guest } from "../lab/guest";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "../roll/deployment";

// The promises on health, with every timeout and the watchdog's pace at its default, through a plain apply.
// The tests mostly wait, so each has a group of three to itself and they run side by side.

const SERVERS = ["a", "b", "c"];

let site: Site;

beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

function deploy(name: string, changes: Partial<Spec> = {}): Promise<Deployment> {
  const { rollout, drainSeconds, ...atDefaults } = SERVICE;
  return Deployment.create(site, { name, ...atDefaults, ...VOLUME, ...TARGET, ...changes });
}

const guestOf = (group: Deployment, server: string): Guest => site.guests.get(group.holder(server));
const reportOf = (group: Deployment, server: string): string | undefined =>
  site.lab.groups(group.tagsOf(server)).at(-1)!.tags["berth:state:health"]?.split(" ")[1];

/** Starts an apply of a new image, and resolves once the first server's successor says what holds it back. */
async function applyUntilHeldBack(group: Deployment) {
  const isSuccessor = ({ machine }: Guest) =>
    machine.instance.tags["berth:group"] === group.spec.name && machine.instance.imageId === site.images.v2;
  group.use("v2");
  const applied = group.apply();
  const successor = await site.lab.waitFor("a successor", () => site.guests.all().find(isSuccessor), 300_000);
  const [cause] = await successor.waitForConsole(/(?<=waiting for )(rollout|readyCheck).*|step fence/);
  return { cause, applied };
}

test.concurrent("a stopped service is down within 20 s, for the alarm and for the budget", async () => {
  const group = await deploy("stopped", { alarm: {} });
  const c = guestOf(group, "c");
  const metrics = () => site.lab.calls.filter(({ caller, action }) => caller === c.id && action === "PutMetricData");
  await site.lab.waitFor("the metric", () => metrics().length > 0);

  await c.run("serve stop");
  await sleep(20_000);
  expect(reportOf(group, "c")).toBe("unhealthy");
  const sent = metrics().length;
  const { cause, applied } = await applyUntilHeldBack(group);
  expect(cause).toBe("rollout.maxUnavailable: down or being replaced: c");
  await sleep(35_000);
  expect(await group.serving()).toEqual({ a: "v1", b: "v1", c: "down" });
  expect(metrics()).toHaveLength(sent);

  await c.run("set -a; . /etc/berth/environment; serve 8080 /");
  expect(await applied).toMatchObject({ result: { code: 0 }, mostDown: 1 });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
});

test.concurrent("a paused agent holds a roll back after 150 s, and nothing else happens to its server", async () => {
  const group = await deploy("paused");
  const c = guestOf(group, "c");
  await c.run("systemctl stop attach-eni");
  await sleep(151_000);

  const { cause, applied } = await applyUntilHeldBack(group);
  expect(cause).toBe("rollout.maxUnavailable: down or being replaced: c");
  expect(await group.serving()).toEqual({ a: "v1", b: "v1", c: "v1" });
  expect(SERVERS.map((server) => reportOf(group, server)).slice(1)).toEqual(["ready", "ready"]);

  await c.run("systemctl start attach-eni");
  expect(await applied).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });
});

test.concurrent(
  "an image that crashes 8 s after it has passed its check stops at one server, which comes back",
  async () => {
    const start = "serve 8080 /\nif [[ $IMAGE == v2 ]]; then (sleep 8; serve stop) &>/dev/null & fi\n";
    const group = await deploy("crashing", { start, rollout: { rollback: true } });
    const bystanders = [group.holder("b"), group.holder("c")];

    group.use("v2");
    const { result, down, span } = await group.apply();
    expect(result.code).toBe(1);
    expect(new Set(down)).toEqual(new Set(["a"]));
    const consoles = site.guests.all().filter(({ machine }) => machine.instance.tags["berth:group"] === "crashing");
    expect(consoles.map((it) => it.console).join()).toContain("the health check: it passed, but not for 30 s on end");
    await site.lab.waitFor("the rollback", async () => (await group.serving()).a === "v1");
    expect(group.launched(span)).toEqual(["a", "a"]);
    expect([group.holder("b"), group.holder("c")]).toEqual(bystanders);
  },
);

test.concurrent(
  "a dependency that fails every check has the services restarted in place, until it is back",
  async () => {
    const group = await deploy("shared", { healthCheck: { command: "test ! -e /run/no-database" } });
    const guests = SERVERS.map((server) => guestOf(group, server));
    const span = site.lab.mark();

    await Promise.all(guests.map((guest) => guest.run("touch /run/no-database")));
    const verdicts = guests.map((guest) =>
      guest.waitForConsole(/in place[^]*step start|FAILED/, { timeoutMs: 420_000 }),
    );
    expect((await Promise.all(verdicts)).join()).not.toContain("FAILED");
    expect(SERVERS.map((server) => reportOf(group, server))).toEqual(["unhealthy", "unhealthy", "unhealthy"]);

    await Promise.all(guests.map((guest) => guest.run("rm /run/no-database")));
    await site.lab.waitFor("the recovery", () => SERVERS.every((server) => reportOf(group, server) === "ready"));
    await group.settle();
    expect(SERVERS.map((server) => guestOf(group, server).id)).toEqual(guests.map(({ id }) => id));
    expect(group.launched(span)).toEqual([]);
  },
);
