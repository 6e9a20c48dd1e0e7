import { expect, test } from "@jest/globals";
import { onShift, SINGLE, VOLUME } from "./shift";

// After any failure, the old values bring the server back.

const shift = onShift();

const latest = () => shift.site.guests.all().at(-1)!;
const atStep = (step: string) => () => latest().console.includes(`step ${step}`);

test.each([
  ["has failed", "unhealthy", () => latest().machine.instance.state === "shutting-down"],
  ["is about to fail", "unhealthy", atStep("health")],
  ["has yet to take over", "unhealthy", atStep("prepare")],
  ["has taken over", "v2", atStep("watch")],
] as const)("Terraform is killed, and the old values are applied when the successor %s", async (_, image, moment) => {
  const operator = await shift.deploy([SINGLE, VOLUME]);
  const first = operator.guestOf("a");
  operator.use(image);
  const isLaunching = () => latest() !== first;
  expect(await operator.killApply(isLaunching)).toBe(true);
  await shift.site.lab.waitFor("the moment", moment);

  const resume = first.isStarted ? latest().hang() : undefined;
  operator.use("v1");
  expect((await operator.apply()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v1" });
  const { id } = operator.guestOf("a");
  resume?.();
  await operator.wait(1000);
  expect(operator.clients.servingOf("a")?.id).toBe(id);
});

test("a roll says why the old version does not come back either, at its first failed launch", async () => {
  const operator = await shift.deploy([SINGLE, { rollout: { rollback: true } }]);
  const { guests, lab } = shift.site;
  const { onLaunch } = guests;
  guests.onLaunch = (guest) => (guest.scripts.start = () => guest.after(1000, 7));
  const span = lab.mark();
  operator.use("v2");
  const { code, output } = await operator.roll().finally(() => (guests.onLaunch = onLaunch));

  expect(code).toBe(1);
  expect(output).toMatch(/The previous version of a did not come back either\.[^]*the start script: it exited with 7/);
  expect(span.events.filter(({ kind, state }) => kind === "instance" && state === "running").length).toBeLessThan(4);
});
