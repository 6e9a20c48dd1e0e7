import { expect, test } from "@jest/globals";
import { NOTICE_MS } from "../simulation/judge";
import { INSTANCE_MODE, onShift, PAIR, SINGLE, VOLUME } from "./shift";

// The watchdog must not act on an answer that it did not get, nor on a failure that has passed.

const shift = onShift();

test("a service that recovers by itself after its start has failed is up again, and is left alone", async () => {
  const operator = await shift.deploy(PAIR);
  const guests = ["a", "b"].map((server) => operator.guestOf(server));
  const passes = ["a", "b"].map((server) => operator.judge.strike(server));
  for (const guest of guests) {
    guest.scripts.start = () => guest.after(2000, 1);
    await shift.site.lab.call("ec2", "RebootInstances", { InstanceId: [guest.id] });
  }
  await operator.wait(90);
  for (const pass of passes) pass();
  for (const guest of guests) guest.isStarted = true;

  await operator.wait(20);
  expect(await operator.healths()).toEqual({ a: "up", b: "up" });
  await operator.wait(1000);
  expect(guests.map(({ isStarted }) => isStarted)).toEqual([true, true]);
});

test.each([
  ["AWS throttles it", {}],
  ["metadata does not answer", INSTANCE_MODE],
])("in maintenance the agent touches nothing while %s", async (_, mode) => {
  const operator = await shift.deploy([SINGLE, VOLUME, mode]);
  const guest = operator.guestOf("a");
  expect((await operator.berth("maintain", operator.spec.name, "a")).code).toBe(0);
  const from = guest.console.length;

  const lift = shift.site.lab.inject({ kind: "throttle", caller: guest.id });
  guest.faults.metadataDown = mode === INSTANCE_MODE;
  guest.isStarted = false;
  guest.mounts.clear();
  await operator.wait(400);
  lift();
  guest.faults.metadataDown = false;
  await operator.wait(400);

  expect(guest.console.slice(from)).not.toMatch(/FAILED|step /);
  expect([guest.machine.instance.state, guest.isStarted, guest.mounts.size]).toEqual(["running", false, 0]);
});

test("a running spare ends its frozen server although most calls are throttled", async () => {
  const operator = await shift.deploy([SINGLE, { standby: "running" }]);
  const { lab, guests } = shift.site;
  await lab.waitFor("the spare", () => operator.groupOf("a").tags["berth:state:spare"]?.includes("ready"));
  lab.inject({ kind: "throttle", caller: "instance", when: () => guests.random() < 0.6 });
  operator.judge.strike("a", NOTICE_MS.silent);
  const span = lab.mark();
  operator.guestOf("a").hang();
  await operator.wait(100);

  expect(span.writes.filter(({ outcome }) => outcome === "ok").map(({ action }) => action)).toContain(
    "SetInstanceHealth",
  );
});
