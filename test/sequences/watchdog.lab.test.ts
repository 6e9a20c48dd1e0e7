import { expect, test } from "@jest/globals";
import { TAG } from "../../src/protocol";
import type { Fault } from "../lab";
import { NOTICE_MS } from "../simulation/judge";
import type { Operator } from "./operator";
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

/** Freezes a server that has a running spare, and resolves to the writes that AWS accepted in the next 100 s. */
async function freezeUnder(faultsOf: (operator: Operator) => Fault[]): Promise<string[]> {
  const operator = await shift.deploy([SINGLE, { standby: "running" }]);
  const { lab } = shift.site;
  await operator.awaitSpare("a");
  for (const fault of faultsOf(operator)) lab.inject(fault);
  operator.judge.strike("a", NOTICE_MS.silent);
  const span = lab.mark();
  operator.guestOf("a").hang();
  await operator.wait(100);
  return span.writes.filter(({ outcome }) => outcome === "ok").map(({ action }) => action);
}

test("a running spare ends its frozen server although two calls in three are throttled", async () => {
  let calls = 0;
  const writes = await freezeUnder(() => [{ kind: "throttle", caller: "instance", when: () => ++calls % 3 > 0 }]);
  expect(writes).toContain("SetInstanceHealth");
});

test("a spare that fails to renew its lock does not take that lock for an earlier failover's", async () => {
  let refusals = 0;
  const writes = await freezeUnder((operator) => {
    const group = operator.groupOf("a");
    const secondsLeft = () => Number(group.tags[TAG.lock]) - shift.site.clock.now() / 1000;
    // The spare cannot go on until its lock is due for renewal, and then all four tries at that are refused.
    return [
      { kind: "throttle", action: "DescribeInstances", when: () => refusals === 0 && secondsLeft() > 25 },
      { kind: "throttle", action: "CreateOrUpdateTags", times: 4, when: () => secondsLeft() <= 25 && ++refusals > 0 },
    ];
  });
  expect(refusals).toBe(4);
  expect(writes).toContain("SetInstanceHealth");
});
