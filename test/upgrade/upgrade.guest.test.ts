/** From a running release to today's code, with the real agents of both and their default timeouts. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { renderModule } from "../../src";
import { type Site, startSite } from "../roll/deployment";
import { MODES } from "../scenarios/deployment";
import { contentsOf } from "../support";
import { IS_THOROUGH } from "../support/thorough";
import { ReleasedGroup, SERVERS } from "./released-group";
import { releasedSpecFile } from "./releases";

const CURRENT = "up, current";
const STALE = "up, stale";
const SECRET = "correct-horse";

let site: Site;
beforeAll(async () => {
  site = await startSite();
  await site.lab.call("ssm", "PutParameter", { Name: "/released/password", Value: SECRET, Type: "SecureString" });
});
afterAll(() => site.stop());

/** Also gives the assertion that the group is as it was deployed, with nothing left to apply. */
async function deploy(release: string, name: string) {
  const released = await ReleasedGroup.deploy(site, release, name);
  const group = released.deployment;
  const deployed = await released.lasting();
  expect(deployed).toMatchObject(
    SERVERS.map((server) => ({
      whole: true,
      notes: Array(2).fill(expect.stringContaining(`written by ${server}`)),
      targets: ["healthy"],
    })),
  );

  const expectIntact = async () => {
    await group.settle();
    expect(await released.lasting()).toEqual(deployed);
    expect((await group.tf.plan()).changes).toEqual({});
    expect(await released.status()).toEqual([0, CURRENT, CURRENT, CURRENT]);
  };
  return { released, group, expectIntact };
}

test.concurrent.each(MODES)("in %s mode, status and roll work on a group of 0.1.0, and upgrade it", async (mode) => {
  const { released, group, expectIntact } = await deploy(`0.1.0/${mode}`, `rolled-${mode}`);
  expect(await released.status()).toEqual([0, CURRENT, CURRENT, CURRENT]);

  const recycled = await group.roll("--recycle", "--server", "b");
  expect(recycled).toMatchObject({ result: { code: 0 }, down: ["b"] });
  expect(group.launched(recycled.span)).toEqual(["b"]);
  await expectIntact();

  expect(released.regenerate().replaced).toEqual(SERVERS);
  expect(contentsOf(group.tf.path("group"))).toEqual(
    Object.fromEntries(renderModule(releasedSpecFile(`0.1.0/${mode}`))),
  );

  const upgraded = await group.observe(async () => {
    expect(await group.berth("roll", "--yes", "--server", "a")).toMatchObject({ code: 0 });
    expect(await released.status()).toEqual([0, CURRENT, STALE, STALE]);
    return group.berth("roll", "--yes");
  });
  expect(upgraded).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });
  await expectIntact();
  expect(group.launched(upgraded.span)).toEqual(SERVERS);
});

test.concurrent.each(["autoscaling", "pinned-eth0", "instance"])(
  "one roll upgrades the %s group of 0.2.0, with its volumes and secrets",
  async (lifecycle) => {
    const { released, group, expectIntact } = await deploy(`0.2.0/${lifecycle}`, `second-${lifecycle}`);
    expect(await released.status()).toEqual([0, CURRENT, CURRENT, CURRENT]);

    expect(released.regenerate()).toMatchObject({ replaced: SERVERS, destroyed: [] });
    expect(await group.roll()).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });

    await expectIntact();
    for (const server of SERVERS) expect(await group.guestOf(server).run("cat /etc/app/password")).toBe(SECRET);
    const spares = () => site.lab.groups(group.tagsOf()).flatMap(({ pool }) => pool?.members ?? []);
    const watching = group.spec.standby ? SERVERS.map(() => "Warmed:Running") : [];
    await site.lab.waitFor("the spares", () => String(spares().map(({ state }) => state)) === String(watching));
  },
);

if (IS_THOROUGH) {
  test.concurrent("one plain apply upgrades a released group in autoscaling mode", async () => {
    const { released, group, expectIntact } = await deploy("0.1.0/autoscaling", "applied");

    expect(released.regenerate()).toMatchObject({ replaced: SERVERS, rollsOnApply: true });
    const upgraded = await group.apply();

    expect(upgraded).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });
    await expectIntact();
    expect(group.launched(upgraded.span)).toEqual(SERVERS);
    expect(site.lab.groups(group.tagsOf())).toHaveLength(3);
  });
}
