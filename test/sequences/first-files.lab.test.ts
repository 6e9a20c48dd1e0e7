import { expect, test } from "@jest/globals";
import { LIST, list, readingsOf } from "./in-place";
import { INSTANCE_MODE, onShift, PAIR, SINGLE } from "./shift";

// A bad file comes together with a new image.

const shift = onShift();

async function deployAndSpoil(layout: object[], content: string) {
  const operator = await shift.deploy([...layout, list("one"), { validate: "validate" }]);
  operator.edit(list(content));
  operator.use("v2");
  return operator;
}

test("a successor whose validate refuses the file leaves its predecessor serving", async () => {
  const operator = await deployAndSpoil([SINGLE], "invalid");
  const { result, down } = await operator.observe(() => operator.apply());

  expect([result.code, down, operator.clients.images()]).toEqual([1, [], { a: "v1" }]);
  expect((await operator.status()).servers[0]!.lastFailure!.cause).toContain("line 1 makes no sense");
});

test("the first server falls back on the old file, and the next is not touched until the file is good", async () => {
  const operator = await deployAndSpoil([PAIR], "unloadable");
  const { result, down } = await operator.observe(() => operator.apply());
  expect([result.code, down]).toEqual([1, ["a"]]);
  await operator.wait(120);
  expect(readingsOf(operator)).toEqual({ a: ["start unloadable", "start one"], b: ["start one"] });
  const status = await operator.berth("status", operator.spec.name);
  expect([status.code, status.output]).toEqual([1, expect.stringContaining(`a refuses a new ${LIST}`)]);

  operator.edit(list("two"));
  expect((await operator.apply()).code).toBe(0);
  expect(readingsOf(operator)).toEqual({ a: ["start unloadable", "start one", "reload two"], b: ["start two"] });
  expect((await operator.status()).code).toBe(0);
});

test("the last server does not try the file again for the same apply", async () => {
  const operator = await deployAndSpoil([SINGLE], "unloadable");
  const { code, output } = await operator.apply();

  expect([code, output.replace(/[\s│]+/g, " ")]).toEqual([1, expect.stringContaining(`keeps its old files: ${LIST}`)]);
  expect(readingsOf(operator)).toEqual({ a: ["start unloadable", "start one"] });
});

test("a roll halts at a destroy-first server that has fallen back", async () => {
  const operator = await deployAndSpoil([PAIR, INSTANCE_MODE], "unloadable");
  const { result, launched } = await operator.observe(() => operator.roll());

  expect([result.code, launched]).toEqual([1, ["a"]]);
  expect(result.output).toContain(`a is up, but keeps its old ${LIST}`);
  await operator.wait(200);
  expect((await operator.status()).code).toBe(1);
});
