import { describe, expect, test } from "@jest/globals";
import type { Patch } from "../forecast/changes";
import { variants } from "../support/thorough";
import { editInConsole } from "./console-edits";
import { LIST, list, readingsOf } from "./in-place";
import { INSTANCE_MODE, onShift, PAIR, PINNED_ETH0, SINGLE, UNCHECKED } from "./shift";

// Files with onChange, by plain applies.

const shift = onShift();

const VALIDATES = { validate: "validate" };
const flat = (output: string) => output.replace(/[\s│]+/g, " ");

describe.each(
  variants<[string, Patch]>(
    [
      ["a create-first group", {}],
      ["instance mode", INSTANCE_MODE],
    ],
    [["a group with a pinned eth0", PINNED_ETH0]],
  ),
)("in %s", (_, layout) => {
  test("a file changes on each server in turn, and a bad one stops at the first", async () => {
    const operator = await shift.deploy([layout, list("one"), VALIDATES]);
    const change = async (content: string) => {
      operator.edit(list(content));
      const { result, launched, down } = await operator.observe(() => operator.apply());
      return { code: result.code, launched, down, said: flat(result.output) };
    };

    expect(await change("two")).toMatchObject({ code: 0, launched: [], down: [] });
    const accepted = ["start one", "reload two"];
    expect(readingsOf(operator)).toEqual({ a: accepted, b: accepted, c: accepted });

    const invalid = await change("invalid");
    expect(invalid).toMatchObject({ code: 1, launched: [], down: [] });
    expect(invalid.said).toContain(`Server a keeps its old ${LIST}: validate exited with 1: line 1 makes no sense`);
    expect(readingsOf(operator)).toEqual({ a: accepted, b: accepted, c: accepted });

    const harmful = await change("harmful");
    expect(harmful).toMatchObject({ code: 1, launched: [], down: ["a"] });
    expect(harmful.said).toContain(`Server a keeps its old ${LIST}: the health check: it fails`);
    expect(readingsOf(operator)).toEqual({
      a: [...accepted, "reload harmful", "reload two"],
      b: accepted,
      c: accepted,
    });
    expect((await operator.plan()).code).toBe(2);

    expect(await change("two")).toMatchObject({ code: 0, launched: [], down: [] });
    expect(readingsOf(operator).b).toEqual(accepted);
    expect((await operator.plan()).code).toBe(0);
  });
});

test("a restart drains one server at a time, and the next waits until the last is back in its target group", async () => {
  const operator = await shift.deploy([PAIR, await shift.target(), list("one", "restart")]);
  operator.edit(list("two", "restart"));
  const { result, span, mostDown, launched } = await operator.observe(() => operator.apply());

  expect([result.code, mostDown, launched]).toEqual([0, 1, []]);
  const [a, b] = ["a", "b"].map((server) => operator.guestOf(server).id);
  expect(span.writes.filter(({ action }) => /Targets$/.test(action)).map((it) => [it.action, it.caller])).toEqual([
    ["DeregisterTargets", a],
    ["RegisterTargets", a],
    ["DeregisterTargets", b],
    ["RegisterTargets", b],
  ]);
  expect(readingsOf(operator)).toEqual({ a: ["start one", "start two"], b: ["start one", "start two"] });
});

test("when a later server refuses a file, the earlier goes back too, and a successor gets the old one", async () => {
  const operator = await shift.deploy([PAIR, list("one"), VALIDATES]);
  operator.guestOf("b").validate = (files) => files.get(LIST) === "two" && "not on b";
  operator.edit(list("two"));
  expect(flat((await operator.apply()).output)).toContain("Server b keeps its old");
  await operator.wait(120);
  expect(readingsOf(operator)).toEqual({ a: ["start one", "reload two", "reload one"], b: ["start one"] });

  await editInConsole(operator, "terminate the instance", "a");
  await operator.wait(60);
  await operator.settle();
  expect(readingsOf(operator).a).toEqual(["start one"]);
});

test("a successor in the middle of a change starts with the accepted file, and then takes its turn", async () => {
  const operator = await shift.deploy([PAIR, list("one")]);
  const first = operator.guestOf("a");
  operator.edit(list("two"));
  const applying = operator.apply();
  await first.waitForConsole(/takes a reload/);
  await editInConsole(operator, "terminate the instance", "b");

  expect((await applying).code).toBe(0);
  expect(readingsOf(operator)).toEqual({ a: ["start one", "reload two"], b: ["start one", "reload two"] });
});

test("a new image starts with the new file, which no old server sees", async () => {
  const operator = await shift.deploy([PAIR, list("one")]);
  const old = operator.guestOf("b");
  operator.edit(list("two"));
  operator.use("v2");

  expect((await operator.apply()).code).toBe(0);
  expect(readingsOf(operator)).toEqual({ a: ["start two"], b: ["start two"] });
  expect(old.files.get(LIST)).toBe("one");
});

test("nothing reloads in maintenance, or beside a server that is down, and the apply says so", async () => {
  const operator = await shift.deploy([PAIR, INSTANCE_MODE, list("one")]);
  expect((await operator.berth("maintain", operator.spec.name, "b")).code).toBe(0);
  operator.edit(list("two"));
  expect(flat((await operator.apply()).output)).toContain("Server b is in maintenance. Run berth maintain --end");

  expect((await operator.berth("maintain", operator.spec.name, "b", "--end")).code).toBe(0);
  const resume = operator.guestOf("b").hang();
  const recover = operator.judge.strike("b", 190_000);
  await operator.wait(200);
  expect(flat((await operator.apply()).output)).toContain("rollout.maxUnavailable: down or being changed: b");
  expect(readingsOf(operator)).toEqual({ a: ["start one"], b: ["start one"] });

  resume();
  recover();
  expect((await operator.apply()).code).toBe(0);
});

test("slow answers from AWS do not make a server look sick, and so restart", async () => {
  const operator = await shift.deploy([SINGLE, list("one"), VALIDATES]);
  const lift = shift.site.lab.inject({ kind: "delay", ms: 12_000, action: "DescribeInstances", caller: "instance" });
  operator.edit(list("two"));
  expect((await operator.apply().finally(lift)).code).toBe(0);

  expect(readingsOf(operator)).toEqual({ a: ["start one", "reload two"] });
});

test("an agent that is killed in its turn goes back, and tries again", async () => {
  const operator = await shift.deploy([PAIR, list("one")]);
  const guest = operator.guestOf("a");
  operator.edit(list("two"));
  const applying = operator.apply();
  await shift.site.lab.waitFor("the reload", () => readingsOf(operator).a!.includes("reload two"));
  guest.killAgent();

  expect((await applying).code).toBe(0);
  expect(readingsOf(operator).a).toEqual(["start one", "reload two", "reload one", "reload two"]);
});

test("without a health check, a change has to leave the service listening where it did", async () => {
  const operator = await shift.deploy([PAIR, UNCHECKED, list("one", "restart")]);
  operator.edit(list("harmful", "restart"));
  const { result, down } = await operator.observe(() => operator.apply());

  expect([result.code, down]).toEqual([1, ["a"]]);
  expect(flat(result.output)).toContain("it no longer listens on all of tcp/8080");
  expect(operator.clients.images()).toEqual({ a: "v1", b: "v1" });
});

test("with turns, a change does not wait for a server that has yet to get its first live file", async () => {
  const operator = await shift.deploy([PAIR, INSTANCE_MODE, { rollout: { turns: {} } }]);
  operator.edit([list("one"), { rollout: { turns: { a: 1 } } }]);
  await operator.tf.apply();
  await operator.settle();
  operator.edit(list("two"));

  expect((await operator.apply()).code).toBe(0);
  expect(readingsOf(operator)).toEqual({ a: ["start one", "reload two"], b: ["start "] });
});
