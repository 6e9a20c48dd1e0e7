import { expect, test } from "@jest/globals";
import { editInConsole } from "./console-edits";
import { createSecret, KEY, readingsOf } from "./in-place";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR, SINGLE } from "./shift";

// A secret changes while nobody watches.

const shift = onShift();

const whoRead = (operator: Operator, word: string): string[] =>
  Object.entries(readingsOf(operator)).flatMap(([server, all]) => (all.join().includes(word) ? server : []));
const lastReadings = (operator: Operator) => Object.values(readingsOf(operator)).map((all) => all.at(-1));
const statusOf = (operator: Operator) => operator.berth("status", operator.spec.name);

test.each([
  ["autoscaling", {}, "secretsManager"],
  ["instance", INSTANCE_MODE, "ssmParameter"],
] as const)(
  "in %s mode a bad value reaches one server, and every start gets the last good one",
  async (mode, layout, service) => {
    const secret = await createSecret(shift.site, service);
    const operator = await shift.deploy([layout, secret.patch]);
    await secret.put("two");
    expect(await operator.observe(() => operator.wait(400))).toMatchObject({ down: [], launched: [] });
    expect(lastReadings(operator)).toEqual(["reload two", "reload two", "reload two"]);

    await secret.put("harmful");
    const { down, launched } = await operator.observe(() => operator.wait(900));
    expect([down.length, launched, whoRead(operator, "harmful")]).toEqual([1, [], down]);
    const status = await statusOf(operator);
    expect([status.code, status.output]).toEqual([1, expect.stringContaining(`${down[0]} refuses a new ${KEY}`)]);

    operator.judge.strike("b")();
    await Promise.all([operator.guestOf("b").reboot(), operator.wait(200)]);
    expect(readingsOf(operator).b!.at(-1)).toBe("start two");
    operator.use("v2");
    expect((await (mode === "instance" ? operator.roll() : operator.apply())).code).toBe(0);
    await operator.wait(300);
    expect(readingsOf(operator)).toEqual({ a: ["start two"], b: ["start two"], c: ["start two"] });

    await secret.put("three");
    await operator.wait(600);
    expect(lastReadings(operator)).toEqual(["reload three", "reload three", "reload three"]);
    expect((await statusOf(operator)).code).toBe(0);
  },
);

test("no service sees a value that validate refuses, and a group at rest writes nothing about it", async () => {
  const secret = await createSecret(shift.site);
  const operator = await shift.deploy([PAIR, secret.patch, { validate: "validate" }]);
  await secret.put("invalid");
  await operator.wait(300);

  expect((await operator.observe(() => operator.wait(600))).span.writes).toEqual([]);
  expect(readingsOf(operator)).toEqual({ a: ["start one"], b: ["start one"] });
  expect((await statusOf(operator)).output).toContain("validate exited with 1: line 1 makes no sense");
});

test.each([
  ["two", ["start two"]],
  ["unloadable", ["start unloadable", "start one"]],
  ["harmful", ["start harmful", "start one"]],
])("a successor tries the newest value first, and behind %s has the last accepted", async (value, readings) => {
  const secret = await createSecret(shift.site);
  const operator = await shift.deploy([SINGLE, secret.patch]);
  operator.guestOf("a").stopAgent();
  await secret.put(value);
  await editInConsole(operator, "terminate the instance", "a");
  await operator.wait(1000);

  expect(readingsOf(operator)).toEqual({ a: readings });
  expect((await statusOf(operator)).code).toBe(value === "two" ? 0 : 1);
});

test("one refused value holds up no other, and gets another try with a value that it may have waited for", async () => {
  const [key, other] = [
    await createSecret(shift.site),
    await createSecret(shift.site, "ssmParameter", "/opt/app/other"),
  ];
  const operator = await shift.deploy([PAIR, key.patch, other.patch, { validate: "validate" }]);
  for (const server of ["a", "b"]) {
    operator.guestOf(server).validate = (files) =>
      (files.get(KEY) === "paired") !== (files.get("/opt/app/other") === "paired") && "they do not match";
  }
  await key.put("paired");
  await operator.wait(300);
  await other.put("two");
  await operator.wait(600);
  expect(lastReadings(operator)).toEqual(["reload one two", "reload one two"]);

  await other.put("paired");
  await operator.wait(600);
  expect(lastReadings(operator)).toEqual(["reload paired paired", "reload paired paired"]);
  expect((await statusOf(operator)).code).toBe(0);
});

test("servers that are all sick for a revoked value take the new one", async () => {
  const secret = await createSecret(shift.site);
  const operator = await shift.deploy([PAIR, secret.patch]);
  for (const server of ["a", "b"]) {
    operator.judge.strike(server);
    const guest = operator.guestOf(server);
    guest.isSick = true;
    const { start } = guest.scripts;
    guest.scripts.start = () => {
      guest.isSick = guest.files.get(KEY) !== "two";
      return start();
    };
  }
  await operator.wait(30);
  await secret.put("two");

  expect((await operator.observe(() => operator.wait(270))).launched).toEqual([]);
  expect(await operator.healths()).toEqual({ a: "up", b: "up" });
});

test("status reports a secret that can no longer be read, and nothing reloads in maintenance", async () => {
  const secret = await createSecret(shift.site);
  const operator = await shift.deploy([SINGLE, secret.patch]);
  const lift = shift.site.lab.inject({ kind: "error", action: "GetSecretValue", code: "AccessDeniedException" });
  await operator.wait(300);
  const { code, output } = await statusOf(operator);
  expect([code, output]).toEqual([1, expect.stringContaining(`secret ${secret.name} cannot be read: AccessDenied`)]);

  lift();
  expect((await operator.berth("maintain", operator.spec.name, "a")).code).toBe(0);
  await secret.put("two");
  await operator.wait(400);
  expect(readingsOf(operator)).toEqual({ a: ["start one"] });
  expect((await operator.berth("maintain", operator.spec.name, "a", "--end")).code).toBe(0);
  await operator.wait(200);
  expect([lastReadings(operator), (await statusOf(operator)).code]).toEqual([["reload two"], 0]);
});
