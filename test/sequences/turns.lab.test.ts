import { expect, test } from "@jest/globals";
import { editInConsole } from "./console-edits";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR } from "./shift";

// The user chooses when a server is replaced, and in which order.

const shift = onShift();

const turns = (numbers: Record<string, number>) => ({ rollout: { turns: numbers } });
const launchedBy = async (operator: Operator, command: () => Promise<{ code: number | null }>) => {
  const { result, launched } = await operator.observe(command);
  return [result.code, ...launched];
};
const revisionsOf = async (operator: Operator, ...args: string[]) =>
  JSON.parse((await operator.berth("status", operator.spec.name, "--json", ...args)).stdout).groups[0].servers.map(
    (server: { revision: string }) => server.revision,
  );

test("create-first servers take a new image once each, in the order of their turns, and go back to their own", async () => {
  const operator = await shift.deploy(PAIR);
  const apply = () => launchedBy(operator, () => operator.apply());
  operator.edit(turns({}));
  expect(await apply()).toEqual([0]);
  operator.use("unstartable");
  expect(await apply()).toEqual([0]);
  await editInConsole(operator, "terminate the instance", "a");
  await operator.wait(60);
  await operator.settle();

  operator.edit(turns({ b: 1 }));
  expect((await apply())[0]).toBe(1);
  await operator.settle();
  expect(operator.clients.images()).toEqual({ a: "v1", b: "v1" });

  operator.use("v2");
  operator.edit(turns({ b: 2 }));
  expect([await apply(), await revisionsOf(operator)]).toEqual([
    [0, "b"],
    ["stale", "current"],
  ]);
  operator.edit(turns({ a: 1 }));
  expect([await apply(), (await operator.plan()).code]).toEqual([[0, "a"], 0]);
});

test.each([
  ["autoscaling", {}],
  ["instance", INSTANCE_MODE],
])("in %s mode a roll gives a turn only to the server that it names", async (_, layout) => {
  const operator = await shift.deploy([PAIR, layout, turns({})]);
  operator.use("v2");
  expect(await launchedBy(operator, () => operator.roll())).toEqual([0]);
  expect(await launchedBy(operator, () => operator.roll("--server", "b"))).toEqual([0, "b"]);
  expect(await revisionsOf(operator, "--dir", ".")).toEqual(["stale", "current"]);
  expect(await launchedBy(operator, () => operator.apply())).toEqual([0]);
});

test("without turns, a server that a roll of another has left out is stale", async () => {
  const operator = await shift.deploy(PAIR);
  operator.use("v2");
  expect((await operator.roll("--server", "a")).code).toBe(0);

  expect(await revisionsOf(operator)).toEqual(["current", "stale"]);
});

test("a roll repairs a waiting server with what it had", async () => {
  const operator = await shift.deploy([PAIR, turns({})]);
  operator.use("unstartable");
  await operator.apply();
  await editInConsole(operator, "scale it to zero", "b");
  await operator.wait(200);

  expect([await launchedBy(operator, () => operator.roll()), operator.clients.images()]).toEqual([
    [0, "b"],
    { a: "v1", b: "v1" },
  ]);
  expect(await launchedBy(operator, () => operator.apply())).toEqual([0]);
});
