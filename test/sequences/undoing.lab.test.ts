import { expect, test } from "@jest/globals";
import { INSTANCE_MODE, onShift, PAIR, SINGLE, UNCHECKED, VOLUME } from "./shift";

// A bad change at the defaults.

const shift = onShift();

test.each([
  ["without a volume", {}, "v1"],
  ["after start has run on a volume", VOLUME, "down"],
])("a server whose new image fails %s, and whose next fails before start", async (_, layout, image) => {
  const operator = await shift.deploy([SINGLE, layout]);
  for (const bad of ["unhealthy", "unprepared"] as const) {
    operator.use(bad);
    expect((await operator.apply()).code).toBe(1);
    await operator.wait(400);

    expect([bad, operator.clients.images()]).toEqual([bad, { a: image }]);
  }
});

test("a server with a volume comes back if its successor never ran start", async () => {
  const operator = await shift.deploy([SINGLE, VOLUME]);
  const { guests } = shift.site;
  const { onLaunch } = guests;
  guests.onLaunch = (guest) => {
    guest.faults.diskDelay = Infinity;
    guests.onLaunch = onLaunch;
  };
  operator.use("v2");
  expect((await operator.apply()).code).toBe(1);
  await operator.wait(400);

  expect(operator.clients.images()).toEqual({ a: "v1" });
});

test.each([
  ["autoscaling", {}, "v2"],
  ["instance", INSTANCE_MODE, "down"],
])(
  "without a health check, a successor in %s mode has to listen where its predecessor did",
  async (_, layout, image) => {
    const operator = await shift.deploy([PAIR, layout, UNCHECKED]);
    await operator.wait(120);
    expect((await operator.berth("status", operator.spec.name)).output).toContain(
      "A new instance has to listen on tcp/8080, but nothing checks a running one",
    );
    operator.use("v2");
    expect((await operator.roll()).code).toBe(0);

    operator.use("unhealthy");
    const { code, output } = await operator.roll();
    expect([code, output]).toEqual([1, expect.stringMatching(/listens on .*tcp\/8080|tcp\/8080: nothing listens/)]);
    expect(operator.clients.images()).toEqual({ a: image, b: "v2" });
  },
);

test("status says so where nothing can be checked", async () => {
  const operator = await shift.deploy([SINGLE, { healthCheck: undefined, ingress: undefined }]);
  expect((await operator.berth("status", operator.spec.name)).output).toContain("Nothing checks the service");
});
