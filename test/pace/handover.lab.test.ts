import { afterEach, beforeEach, expect, test } from "@jest/globals";
import { Permissions } from "../agent/takeover/permissions";
import type { LabEvent, Span } from "../lab";
import { PROFILES } from "../lab/timing";
import type { Operator } from "../sequences/operator";
import { onShift, PAIR, SINGLE, VOLUME } from "../sequences/shift";
import { balance } from "./balancer";

// Handovers at AWS's pace and Berth's defaults. They judge the order of events; bench/roll.ts has the times.

const shift = onShift();

let permissions: Permissions;
beforeEach(() => void (permissions = new Permissions(shift.site.lab)));
afterEach(async () => {
  Object.assign(shift.site.lab.timing, PROFILES.aws.timing);
  expect(await permissions.refused()).toEqual([]);
});

const eventsOf = (span: Span, ids: string[], state: string): LabEvent[] =>
  span.events.filter((event) => ids.includes(event.id) && event.state === state);

function partsOf(operator: Operator): string[] {
  const volumes = operator.guestOf("a").machine.volumes();
  return [...operator.clients.interfacesOf("a"), ...volumes].map(({ id }) => id);
}

/** Applies a new image, and resolves to the record of that. */
async function replace(operator: Operator): Promise<Span> {
  operator.use("v2");
  const { result, span } = await operator.observe(() => operator.apply());
  expect(result).toMatchObject({ code: 0 });
  return span;
}

test.each([
  ["three interfaces", { interfaces: { one: {}, two: {}, three: {} } }],
  [
    "two interfaces and two volumes",
    {
      interfaces: { one: {}, two: {} },
      egressInterface: "one",
      volumes: { ...VOLUME.volumes, logs: { sizeGib: 1, mountPoint: "/var/lib/logs" } },
    },
  ],
])("%s move together, ahead of the termination", async (_, devices) => {
  const operator = await shift.deploy([SINGLE, { instanceType: "m5.xlarge" }, devices]);
  const [old, parts] = [operator.guestOf("a"), partsOf(operator)];

  const span = await replace(operator);

  const moves = span.events.filter(({ id }) => parts.includes(id));
  const each = (state: string) => parts.map(() => state);
  expect(moves.map(({ state }) => state).filter((state) => state !== "attaching")).toEqual(
    ["detaching", "detached", "attached"].flatMap(each),
  );
  expect(eventsOf(span, parts, "attaching").at(-1)!.seq).toBeLessThan(eventsOf(span, parts, "attached")[0]!.seq);
  expect(eventsOf(span, parts, "detached").at(-1)!.seq).toBeLessThan(eventsOf(span, [old.id], "shutting-down")[0]!.seq);
});

test("no request through a load balancer fails while two servers are replaced", async () => {
  const operator = await shift.deploy([PAIR, VOLUME, await shift.target({ drainSeconds: 10 })]);

  const { sent, failed } = await balance(shift.site, () => replace(operator));

  expect(failed).toEqual([]);
  expect(sent).toBeGreaterThan(1000);
});

test("a drain is waited for once, and a Network Load Balancer registers while the devices move", async () => {
  const target = await shift.target({ drainSeconds: 300, protocol: "TCP" });
  const operator = await shift.deploy([SINGLE, VOLUME, target, { drainSeconds: 5 }]);
  const [old, parts] = [operator.guestOf("a"), partsOf(operator)];

  const span = await replace(operator);

  const waits = span.calls.filter(({ caller, action }) => caller === old.id && /Target/.test(action));
  expect(waits.map(({ action }) => action)).toEqual(["DescribeTargetHealth"]);
  const [registered, ...again] = eventsOf(span, operator.clients.interfacesOf("a")[0]!.privateIps, "initial");
  expect(registered!.seq).toBeGreaterThan(eventsOf(span, parts, "detaching")[0]!.seq);
  expect(registered!.seq).toBeLessThan(eventsOf(span, parts, "detached")[0]!.seq);
  expect(again).toEqual([]);
});

test("a target that is still initial at the deadline keeps its server, and holds back the next", async () => {
  const operator = await shift.deploy([PAIR, await shift.target()]);
  const { lab, guests, clock } = shift.site;
  const [{ onLaunch }, earlier] = [guests, guests.all().length];
  const [address] = operator.clients.interfacesOf("a")[0]!.privateIps;
  lab.timing.registration = 300_000;
  // After a long prepare, the first successor's service starts a minute before the deadline.
  guests.onLaunch = (guest) => {
    const deadline = Date.parse(lab.groups().at(-1)!.createdTime) + 900 * 0.95 * 1000;
    const { start } = guest.scripts;
    guest.scripts.prepare = () => guest.after(deadline - 260_000 - clock.now(), 0);
    guest.scripts.start = () => guest.sleep(deadline - 60_000 - clock.now()).then(start);
    guests.onLaunch = onLaunch;
  };

  const { failed } = await balance(shift.site, async () => {
    const replaced = replace(operator);
    await lab.waitFor("the second successor", () => guests.all()[earlier + 1]);
    expect(operator.clients.images()).toEqual({ a: "v2", b: "v1" });
    expect(lab.world.targets.find(({ id }) => id === address)!.state).toBe("initial");
    await replaced;
  });

  expect(guests.all()[earlier + 1]!.console).toContain("down or being replaced: a");
  expect(failed).toEqual([]);
});

test("a predecessor that is scaled up again before Auto Scaling has ended it is replaced", async () => {
  const operator = await shift.deploy([SINGLE, { rollout: { rollback: true } }]);
  const old = operator.guestOf("a");
  const refusal = { kind: "error", code: "AttachmentLimitExceeded", action: "AttachNetworkInterface" } as const;
  shift.site.lab.inject({ ...refusal, times: 1 });

  operator.use("v2");
  expect((await operator.apply()).code).toBe(1);
  await operator.settle();

  expect(operator.clients.images()).toEqual({ a: "v1" });
  expect(operator.guestOf("a").id).not.toBe(old.id);
});
