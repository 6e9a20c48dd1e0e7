import { expect, test } from "@jest/globals";
import { imageId } from "../simulation/images";
import { editInConsole } from "./console-edits";
import type { Operator } from "./operator";
import { INSTANCE_MODE, onShift, PAIR, PINNED_ETH0 } from "./shift";

// A plain apply takes a server down without asking any agent, so its plan has to count those that are out already.

const shift = onShift();

const NEW_IMAGE = { servers: { a: { amiId: imageId("v2") } } };
const NEW_ADDRESS = { servers: { a: { interfaces: { main: { privateIp: "10.0.0.77" } } } } };

async function expectRefusal(operator: Operator): Promise<void> {
  const { id } = operator.guestOf("a");
  expect((await operator.apply()).output.replace(/\s+/g, " ")).toMatch(/takes down a of \w+ while b is out of service/);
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
});
