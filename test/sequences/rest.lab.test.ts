import { afterEach, expect, test } from "@jest/globals";
import { SILENCE_SECONDS } from "../../src/protocol";
import { Permissions } from "../agent/takeover/permissions";
import type { Operator } from "./operator";
import { onShift, PAIR } from "./shift";

// Groups that are left alone until their reports are too old to count.

const shift = onShift();
afterEach(() => void (shift.site.lab.quirks.console = "live"));

/** Resolves to the actions that changed something in that time. */
async function rest(operator: Operator): Promise<string[]> {
  const { span } = await operator.observe(() => operator.wait(SILENCE_SECONDS + 2));
  return [...new Set(span.writes.map(({ action }) => action))];
}

async function expectRoll(operator: Operator): Promise<void> {
  operator.use("v2");
  const applied = await operator.observe(() => operator.apply());
  expect(applied).toMatchObject({ result: { code: 0 }, down: ["a", "b"], mostDown: 1 });
}

test("an idle group with spares changes nothing, stays up, and rolls", async () => {
  const operator = await shift.deploy([PAIR, { standby: "running" }]);
  for (const server of ["a", "b"]) await operator.awaitSpare(server);

  expect(await rest(operator)).toEqual([]);
  const { servers } = await operator.status();
  expect(servers.map(({ health, autoScalingGroups: [it] }) => [health, it!.spares[0]!.state])).toEqual(
    Array(2).fill(["up", "watching"]),
  );

  await expectRoll(operator);
});

test("without a live console it sends a metric, by which a dead agent is told from a live one", async () => {
  const { lab } = shift.site;
  lab.quirks.console = "on-state-change";
  const permissions = new Permissions(lab);
  const operator = await shift.deploy(PAIR);
  expect(await operator.healths()).toEqual({ a: "up", b: "up" });
  operator.guestOf("a").stopAgent();

  expect(await rest(operator)).toEqual(["PutMetricData"]);
  expect(await operator.healths()).toEqual({ a: "silent", b: "up" });

  await expectRoll(operator);
  expect(permissions.accesses.map(({ action }) => action)).toEqual(
    expect.arrayContaining(["cloudwatch:PutMetricData", "cloudwatch:GetMetricStatistics"]),
  );
  expect(await permissions.refused()).toEqual([]);
});
