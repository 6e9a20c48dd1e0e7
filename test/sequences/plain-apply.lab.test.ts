import { expect, test } from "@jest/globals";
import { imageId } from "../simulation/images";
import { editInConsole } from "./console-edits";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR, PINNED_ETH0, SINGLE } from "./shift";

// A plain apply takes a server down without asking any agent, so its plan has to count those that are out already.

const shift = onShift();

const NEW_IMAGE = { servers: { a: { amiId: imageId("v2") } } };
const NEW_ADDRESS = { servers: { a: { interfaces: { main: { privateIp: "10.0.0.77" } } } } };

async function expectRefusal(
  operator: Operator,
  cause = /takes down a of \w+ while b is out of service/,
): Promise<void> {
  const { id } = operator.guestOf("a");
  expect((await operator.apply()).output.replace(/\s+/g, " ")).toMatch(cause);
  expect(operator.clients.servingOf("a")?.id).toBe(id);
}

test.each(["terminate the instance", "stop the instance"] as const)(
  "a plan that takes a server down is refused once someone has said of another: %s",
  async (edit) => {
    const operator = await shift.deploy([PAIR, INSTANCE_MODE]);
    await editInConsole(operator, edit, "b");
    await operator.wait(120);

    operator.edit(NEW_IMAGE);
    await expectRefusal(operator);
    expect((await operator.roll()).code).toBe(0);
    expect(operator.clients.images()).toEqual({ a: "v2", b: "v1" });
  },
);

test.each([
  ["an instance", INSTANCE_MODE, NEW_IMAGE],
  ["a server with a pinned eth0", PINNED_ETH0, NEW_IMAGE],
  ["an interface", { protect: false }, NEW_ADDRESS],
])("a plan that replaces %s is refused for as long as another server is in maintenance", async (_, layout, change) => {
  const operator = await shift.deploy([PAIR, layout]);
  expect((await operator.berth("maintain", operator.spec.name, "b")).code).toBe(0);

  operator.edit(change);
  await expectRefusal(operator);
  expect((await operator.berth("maintain", operator.spec.name, "b", "--end")).code).toBe(0);
  expect((await operator.plan()).code).toBe(2);

  expect((await operator.berth("maintain", operator.spec.name, "a")).code).toBe(0);
  await expectRefusal(operator, /takes down a of \w+ during maintenance/);
});

test("with a pinned eth0, a server counts as out while it fails its check, and while its successor prepares", async () => {
  const operator = await shift.deploy([PAIR, PINNED_ETH0]);
  const { lab, guests } = shift.site;
  const [{ onLaunch }, sick] = [guests, operator.guestOf("b")];
  operator.edit(NEW_IMAGE);
  operator.judge.strike("b");
  sick.isSick = true;
  await operator.wait(20);
  await expectRefusal(operator);

  guests.onLaunch = (guest) => (guest.scripts.prepare = () => guest.after(400_000, 0));
  await editInConsole(operator, "terminate the instance", "b");
  await lab.waitFor(
    "the successor",
    () => guests.all().at(-1)!.console.includes("step prepare") && guests.all().at(-1) !== sick,
  );
  guests.onLaunch = onLaunch;
  await expectRefusal(operator);

  await operator.settle();
  expect((await operator.plan()).code).toBe(2);
});

test("with a pinned eth0, a server that fails its check gets its turn whoever else does", async () => {
  const operator = await shift.deploy([PINNED_ETH0, { rollout: { turns: {} } }]);
  for (const server of ["a", "b"]) {
    operator.judge.strike(server);
    operator.guestOf(server).isSick = true;
  }
  await operator.wait(40);

  operator.use("v2");
  operator.edit({ rollout: { turns: { a: 1 } } });
  expect((await operator.apply()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v2", b: "down", c: "v1" });
});

test("a plan whose lookups are put off takes no server down, since it cannot see the others", async () => {
  const main = (word: string) => ({
    "main.tf": `resource "terraform_data" "first" { input = "${word}" }
      module "group" {
        source     = "./group"
        depends_on = [terraform_data.first]
      }`,
  });
  const operator = await shift.deploy([PAIR, INSTANCE_MODE, { vpcId: shift.site.network.vpcId }], main("one"));
  await editInConsole(operator, "stop the instance", "b");
  await operator.wait(120);

  operator.tf.write(main("two"));
  operator.edit(NEW_IMAGE);
  await expectRefusal(operator, /takes down a of \w+, and depends_on on the module call puts off/);
  await operator.tf.apply({ args: ["-target=terraform_data.first"] });
  await expectRefusal(operator);
  expect((await operator.roll()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v2", b: "v1" });
});

test("a successor with a new interface leaves the only server alone while that is in maintenance", async () => {
  const operator = await shift.deploy([SINGLE, { protect: false }]);
  const old = operator.guestOf("a");
  expect((await operator.berth("maintain", operator.spec.name, "a")).code).toBe(0);

  operator.edit(NEW_ADDRESS);
  expect((await operator.apply()).code).toBe(1);
  expect(shift.site.guests.all().at(-1)!.console).toContain(`${old.id}: it is in maintenance`);
  expect([old.machine.instance.state, old.isStarted]).toEqual(["running", true]);
});
