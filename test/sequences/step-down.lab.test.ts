import { expect, test } from "@jest/globals";
import type { Patch } from "../forecast/changes";
import { variants } from "../support/thorough";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR, PINNED_ETH0, SINGLE } from "./shift";

// stepDown runs before each planned takedown, and can refuse it.

const shift = onShift();

const STEPS_DOWN = { stepDown: "switchover" };
const LAYOUTS = variants<[string, Patch]>(
  [
    ["a create-first group", {}],
    ["instance mode", INSTANCE_MODE],
  ],
  [["a group with a pinned eth0", PINNED_ETH0]],
);

/** For each run of the script: its server, whether that still answered by the end, and the peers that it was told of. */
function watch(operator: Operator, status = 0): string[] {
  const runs: string[] = [];
  for (const server of operator.clients.servers) {
    const guest = operator.guestOf(server);
    guest.scripts["step-down"] = async (peers) => {
      await guest.sleep(20_000);
      runs.push(`${server} ${operator.clients.servingOf(server) === guest ? "serving" : "down"} [${peers}]`);
      return status;
    };
  }
  return runs;
}

test.each(LAYOUTS)("in %s each server steps down once, while it serves, and knows who is new", async (_, layout) => {
  const operator = await shift.deploy([PAIR, layout, STEPS_DOWN]);
  const runs = watch(operator);
  operator.use("v2");

  expect((await operator.roll()).code).toBe(0);
  expect(runs).toEqual(["a serving []", "b serving [a]"]);
});

test.each(LAYOUTS)("in %s a refusal halts the roll, until it is overruled", async (_, layout) => {
  const operator = await shift.deploy([SINGLE, layout, STEPS_DOWN]);
  watch(operator, 3);
  operator.use("v2");
  const { result, down } = await operator.observe(() => operator.roll());

  expect([result.code, down, result.output]).toEqual([1, [], expect.stringMatching(/stepped down.*exited with 3/)]);
  expect((await operator.roll("--ignore-ready")).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v2" });
});

test.each<[string, Patch]>([
  ["instance mode", INSTANCE_MODE],
  ["a group with a pinned eth0", PINNED_ETH0],
])("a plain apply gives a server of %s the time to step down", async (_, layout) => {
  const operator = await shift.deploy([SINGLE, layout, STEPS_DOWN]);
  const runs = watch(operator);
  operator.use("v2");

  expect((await operator.apply()).code).toBe(0);
  expect(runs).toEqual(["a serving []"]);
});

test("a relaunch, maintenance and a retirement come after it too", async () => {
  const operator = await shift.deploy([PAIR, STEPS_DOWN]);
  const runs = watch(operator);
  operator.use("v2");
  expect((await operator.roll("--server", "b")).code).toBe(0);
  expect((await operator.berth("maintain", operator.spec.name, "a")).code).toBe(0);
  expect((await operator.berth("maintain", operator.spec.name, "a", "--end")).code).toBe(0);
  operator.edit({ servers: { a: undefined }, retired: ["a"] });
  expect((await operator.roll()).code).toBe(0);

  expect(runs).toEqual(["b serving []", "a serving []", "a serving []"]);
});

test.each<[string, Patch]>([
  ["a create-first group", {}],
  ["a group with a pinned eth0", PINNED_ETH0],
])("in %s a recycling that the first server halts goes on later, and knows who is new", async (_, layout) => {
  const operator = await shift.deploy([PAIR, layout, STEPS_DOWN]);
  operator.guestOf("a").scripts["step-down"] = () => operator.guestOf("a").after(100_000, 0);
  expect((await operator.roll("--recycle")).output).toContain("did not end in 60 s");

  const runs = watch(operator);
  expect((await operator.roll()).code).toBe(0);
  expect(runs).toEqual(["a serving []", "b serving [a]"]);
});
