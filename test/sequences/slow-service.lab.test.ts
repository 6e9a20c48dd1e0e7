import { expect, test } from "@jest/globals";
import type { Patch } from "../forecast/changes";
import type { SimulatedGuest } from "../lab/simulated";
import { editInConsole } from "./console-edits";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR, SINGLE, VOLUME } from "./shift";

// A database takes its time to stop, and to recover.

const shift = onShift();

const MODES: [string, Patch][] = [
  ["autoscaling", {}],
  ["instance", INSTANCE_MODE],
];

/** Resolves to the servers whose stop script has come to its end. */
function stopsIn(operator: Operator, seconds: number): string[] {
  const ended: string[] = [];
  for (const server of operator.clients.servers) {
    const guest = operator.guestOf(server);
    guest.scripts.stop = async () => {
      guest.isStarted = false;
      await guest.sleep(seconds * 1000);
      if (guest.mounts.size > 0) ended.push(server);
      return 0;
    };
  }
  return ended;
}

function recoversIn(guest: SimulatedGuest, seconds: number): { starts: number } {
  const count = { starts: 0 };
  guest.scripts.start = () => {
    const start = ++count.starts;
    guest.isRecovering = true;
    void guest.sleep(seconds * 1000).then(() => (guest.isStarted ||= start === count.starts && guest.isRecovering));
    return 0;
  };
  guest.scripts.stop = () => Number((guest.isRecovering = guest.isStarted = false));
  return count;
}

test.each(MODES)("in %s mode a stop that is cut off halts the roll, and the next roll goes on", async (_, layout) => {
  const operator = await shift.deploy([PAIR, VOLUME, layout]);
  const slow = operator.guestOf("a");
  slow.scripts.stop = () => slow.after(100_000, 0);
  operator.use("v2");
  const { code, output } = await operator.roll();

  expect([code, output]).toEqual([1, expect.stringMatching(/not stopped cleanly, since the stop script did not end/)]);
  expect(operator.clients.images()).toEqual({ a: "v2", b: "v1" });
  expect((await operator.roll()).code).toBe(0);
});

test("a higher timeout reaches the running server, whose hooks then last for as long as it stops", async () => {
  const operator = await shift.deploy([SINGLE, VOLUME]);
  const ended = stopsIn(operator, 1000);
  operator.edit({ rollout: { stopTimeoutSeconds: 1200, healthTimeoutSeconds: 400 } });
  expect(await operator.observe(() => operator.apply())).toMatchObject({ result: { code: 0 }, launched: [] });

  operator.use("v2");
  expect((await operator.roll()).code).toBe(0);
  expect(ended).toEqual(["a"]);
});

test("after a crash, a recovery outlasts every timeout, and status and a roll leave it to that", async () => {
  const operator = await shift.deploy([SINGLE, VOLUME]);
  const { guests } = shift.site;
  const { onLaunch } = guests;
  const counts: { starts: number }[] = [];
  guests.onLaunch = (guest) => counts.push(recoversIn(guest, 4000));
  try {
    await editInConsole(operator, "terminate the instance", "a");
    await operator.wait(1200);
    const { code, output } = await operator.berth("status", operator.spec.name);
    expect([code, output]).toEqual([1, expect.stringMatching(/health check fails[^]*left to finish/)]);
    expect((await operator.roll()).output).toContain("left to finish");
    await operator.settle();
  } finally {
    guests.onLaunch = onLaunch;
  }

  expect([counts, await operator.healths()]).toEqual([[{ starts: 1 }], { a: "up" }]);
});

test.each(MODES)("in %s mode the same holds after a reboot", async (_, layout) => {
  const operator = await shift.deploy([SINGLE, VOLUME, layout]);
  const guest = operator.guestOf("a");
  const count = recoversIn(guest, 1000);
  operator.judge.strike("a")();
  await Promise.all([guest.reboot(), operator.wait(1200)]);

  expect([count, operator.clients.servingOf("a")?.id]).toEqual([{ starts: 1 }, guest.id]);
});

test("in a roll, a successor is left to finish only if its predecessor was not stopped cleanly", async () => {
  const operator = await shift.deploy([SINGLE, VOLUME]);
  const { guests } = shift.site;
  const { onLaunch } = guests;
  try {
    guests.onLaunch = (guest) => void recoversIn(guest, 500);
    const slow = operator.guestOf("a");
    slow.scripts.stop = () => slow.after(100_000, 0);
    operator.use("v2");
    expect([(await operator.apply()).code, operator.clients.images()]).toEqual([0, { a: "v2" }]);

    operator.use("v3");
    expect((await operator.roll()).output).toContain("not stopped cleanly");
    expect((await operator.roll()).output).toContain("The health check did not pass in 300 s");
  } finally {
    guests.onLaunch = onLaunch;
  }
});

test("in instance mode a new instance fails once, which halts the roll, and is then left to finish", async () => {
  const operator = await shift.deploy([SINGLE, VOLUME, INSTANCE_MODE]);
  const { guests } = shift.site;
  const { onLaunch } = guests;
  const counts: { starts: number }[] = [];
  guests.onLaunch = (guest) => counts.push(recoversIn(guest, 1000));
  try {
    operator.use("v2");
    expect((await operator.roll()).output).toContain("The health check did not pass in 300 s");
    await operator.settle();
  } finally {
    guests.onLaunch = onLaunch;
  }

  expect(counts).toEqual([{ starts: 2 }]);
});
