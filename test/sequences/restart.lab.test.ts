import { expect, test } from "@jest/globals";
import type { Patch } from "../forecast/changes";
import { editInConsole } from "./console-edits";
import { createSecret, hasRead, readingsOf } from "./in-place";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR, SINGLE } from "./shift";

// Status says what is wrong, and berth restart mends it.

const shift = onShift();

const restart = (operator: Operator, ...args: string[]) => operator.berth("restart", operator.spec.name, ...args);

async function kill(operator: Operator, server: string): Promise<void> {
  operator.judge.strike(server);
  operator.guestOf(server).isStarted = false;
  await operator.wait(30);
}

test.each<[string, Patch]>([
  ["autoscaling mode", {}],
  ["instance mode", { ...INSTANCE_MODE, loader: true }],
  ["instance mode with the offline agent", INSTANCE_MODE],
])("in %s a dead service is named with its cure, which keeps the instance", async (_, layout) => {
  const operator = await shift.deploy([SINGLE, layout]);
  await kill(operator, "a");
  const status = await operator.berth("status", operator.spec.name);
  expect(status.code).toBe(1);
  expect(status.output).toMatch(/a is down: since \S+Z, the health check fails\.\na: run berth restart group\d+ a\./);

  const { result, launched } = await operator.observe(() => restart(operator, "a"));
  expect([result.code, launched, (await operator.status()).code]).toEqual([0, [], 0]);
});

test("a restart drains the server, starts it with the newest secret, and keeps to the budget", async () => {
  const secret = await createSecret(shift.site);
  const operator = await shift.deploy([PAIR, secret.patch, await shift.target()]);
  await kill(operator, "b");
  expect((await restart(operator, "a")).output).toContain("Server a cannot be taken down");
  expect((await restart(operator, "b")).code).toBe(0);

  expect((await operator.berth("maintain", operator.spec.name, "a")).code).toBe(0);
  await secret.put("two");
  expect((await restart(operator, "a")).output).toContain("a works, and is still in maintenance");
  expect(readingsOf(operator).a).toEqual(["start one", "start two"]);
});

test("a service that does not come back keeps its instance, in maintenance", async () => {
  const operator = await shift.deploy(SINGLE);
  operator.guestOf("a").scripts.start = () => 7;
  const { result, launched } = await operator.observe(async () => {
    const restarted = await restart(operator, "a");
    await operator.wait(900);
    return restarted;
  });

  expect([result.code, launched, await operator.healths()]).toEqual([1, [], { a: "maintenance" }]);
  expect(result.output).toContain("The start script exited with 7");
});

test("status is not content with a lost secondary Elastic IP or a scheduled event, and its advice mends both", async () => {
  const interfaces = { main: { elasticIp: true, secondaryIpCount: 1, secondaryElasticIps: true } };
  const operator = await shift.deploy([SINGLE, { interfaces }]);
  const { lab } = shift.site;
  const status = () => operator.berth("status", operator.spec.name);
  const { id, machine } = operator.guestOf("a");
  lab.scheduleEvent(id, "system-reboot", "[Completed] The host is maintained");
  expect((await status()).code).toBe(0);

  const secondary = machine.interfaces().at(-1)!.privateIps[1];
  const address = [...lab.world.addresses.values()].find(({ association }) => association?.privateIp === secondary);
  await lab.call("ec2", "DisassociateAddress", { AssociationId: address!.association!.id });
  expect(await status()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/only 1 of its 2 .* terraform apply/),
  });
  await operator.apply();

  lab.scheduleEvent(id, "instance-retirement");
  const advice = /instance-retirement .* outside the budget\. Run berth roll --recycle --server a\./;
  expect(await status()).toMatchObject({ code: 1, stdout: expect.stringMatching(advice) });
  await operator.roll("--recycle", "--server", "a");
  expect((await status()).code).toBe(0);
});

test("a restart puts its server back, and still says that it stopped badly or is not ready", async () => {
  const operator = await shift.deploy([SINGLE, { readyCheck: { tcp: 8080 } }]);
  const guest = operator.guestOf("a");
  guest.scripts.stop = () => ((guest.isStarted = guest.isReady = false), 5);
  const { code, output } = await restart(operator, "a");

  expect([code, await operator.healths()]).toEqual([1, { a: "unready" }]);
  expect(output).toMatch(/not stopped cleanly, since the stop script exited with 5[^]*is not ready/);
});

test("a restart leaves a stopped instance as it is", async () => {
  const operator = await shift.deploy([SINGLE, INSTANCE_MODE]);
  await editInConsole(operator, "stop the instance", "a");
  await operator.wait(120);

  expect((await restart(operator, "a")).output).toContain("is stopped, so it has no service");
  expect(await operator.healths()).toEqual({ a: "down" });
});

test.each([
  ["autoscaling", {}],
  ["instance", INSTANCE_MODE],
])("in %s mode a server that is unready on a new password does not keep that from its peer", async (_, layout) => {
  const secret = await createSecret(shift.site);
  const operator = await shift.deploy([PAIR, layout, secret.patch, { readyCheck: { tcp: 8080 } }]);
  const [a, b] = [operator.guestOf("a"), operator.guestOf("b")];
  a.scripts["ready-check"] = () => Number(hasRead(a, "two") !== hasRead(b, "two"));
  // Neither takes the secret by itself while a is in maintenance.
  await operator.berth("maintain", operator.spec.name, "a");
  await secret.put("two");
  await restart(operator, "a");
  await operator.berth("maintain", operator.spec.name, "a", "--end");
  await operator.wait(600);

  expect([hasRead(b, "two"), await operator.healths()]).toEqual([true, { a: "up", b: "up" }]);
});
