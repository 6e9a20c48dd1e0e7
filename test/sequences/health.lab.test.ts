import { expect, test } from "@jest/globals";
import { imageId } from "../simulation/images";
import type { Operator } from "./operator";
import { onShift, VOLUME } from "./shift";

// The promises on health, through a plain apply.

const SERVERS = ["a", "b", "c"];

const shift = onShift();

const deploy = async (patch = {}) => shift.deploy([VOLUME, await shift.target(), patch]);

/** Starts an apply of a new image, and resolves once the first server's successor says what holds it back. */
async function applyUntilHeldBack(operator: Operator) {
  const { lab, guests } = shift.site;
  const earlier = guests.all().length;
  operator.use("v2");
  const applied = operator.observe(() => operator.apply());
  const successor = await lab.waitFor("a successor", () => guests.all()[earlier]);
  expect(successor.machine.instance.imageId).toBe(imageId("v2"));
  const [cause] = await successor.waitForConsole(/(?<=waiting for )(rollout|readyCheck).*|step fence/);
  return { cause, applied };
}

test("a stopped service is down within 20 s, for the alarm and for the budget", async () => {
  const operator = await deploy({ alarm: {} });
  const { lab } = shift.site;
  const c = operator.guestOf("c");
  const metrics = () => lab.calls.filter(({ caller, action }) => caller === c.id && action === "PutMetricData");
  await lab.waitFor("the metric", () => metrics().length > 0);

  operator.judge.strike("c")();
  c.isStarted = false;
  await operator.wait(20);
  expect(operator.reportOf("c")).toBe("unhealthy");
  const sent = metrics().length;
  const { cause, applied } = await applyUntilHeldBack(operator);
  expect(cause).toBe("rollout.maxUnavailable: down or being replaced: c");
  await operator.wait(35);
  expect(operator.clients.images()).toEqual({ a: "v1", b: "v1", c: "down" });
  expect(metrics()).toHaveLength(sent);

  c.isStarted = true;
  expect(await applied).toMatchObject({ result: { code: 0 }, mostDown: 1 });
  expect(operator.clients.images()).toEqual({ a: "v2", b: "v2", c: "v2" });
});

test("a paused agent holds a roll back after 150 s, and nothing else happens to its server", async () => {
  const operator = await deploy();
  const startAgent = operator.guestOf("c").stopAgent();
  await operator.wait(151);

  const { cause, applied } = await applyUntilHeldBack(operator);
  expect(cause).toBe("rollout.maxUnavailable: down or being replaced: c");
  expect(operator.clients.images()).toEqual({ a: "v1", b: "v1", c: "v1" });
  expect(["b", "c"].map((server) => operator.reportOf(server))).toEqual(["ready", "ready"]);

  startAgent();
  expect(await applied).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });
});

test("an image that crashes 10 s after it has passed its check stops at one server, which comes back", async () => {
  const operator = await deploy({ rollout: { rollback: true } });
  const { lab, guests } = shift.site;
  const bystanders = () => ["b", "c"].map((server) => operator.guestOf(server).id);
  const [before, earlier] = [bystanders(), guests.all().length];

  operator.use("crashing");
  const { result, down, launched } = await operator.observe(async () => {
    const result = await operator.apply();
    await lab.waitFor("the rollback", () => operator.clients.images().a === "v1");
    return result;
  });

  expect({ code: result.code, down, launched }).toEqual({ code: 1, down: ["a"], launched: ["a", "a"] });
  expect(guests.all()[earlier]!.console).toContain("the health check: it passed, but not for 30 s on end");
  expect(bystanders()).toEqual(before);
});

test("a dependency that fails every check has the services restarted in place, until it is back", async () => {
  const operator = await deploy();
  const guests = SERVERS.map((server) => operator.guestOf(server));
  const reports = () => SERVERS.map((server) => operator.reportOf(server));

  const { launched } = await operator.observe(async () => {
    const passes = SERVERS.map((server) => operator.judge.strike(server));
    for (const guest of guests) guest.isSick = true;
    const verdicts = guests.map((guest) =>
      guest.waitForConsole(/in place[^]*step start|FAILED/, { timeoutMs: 420_000 }),
    );
    expect((await Promise.all(verdicts)).join()).not.toContain("FAILED");
    expect(reports()).toEqual(["unhealthy", "unhealthy", "unhealthy"]);

    for (const guest of guests) guest.isSick = false;
    for (const pass of passes) pass();
    await shift.site.lab.waitFor("the recovery", () => reports().every((state) => state === "ready"));
    await operator.settle();
  });

  expect(SERVERS.map((server) => operator.guestOf(server).id)).toEqual(guests.map(({ id }) => id));
  expect(launched).toEqual([]);
});
