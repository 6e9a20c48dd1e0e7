/** From a running release to today's code, with the real agents of both and their default timeouts. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { renderModule } from "../../src";
import { upgradeStepFor } from "../../src/terraform/upgrade";
import { type Site, startSite } from "../roll/deployment";
import { MODES } from "../scenarios/deployment";
import { contentsOf } from "../support";
import { IS_THOROUGH, variants } from "../support/thorough";
import { ReleasedGroup, SECRET, SERVERS } from "./released-group";
import { releasedSpecFile } from "./releases";

const CURRENT = "up, current";
const STALE = "up, stale";

let site: Site;
beforeAll(async () => void (site = await startSite()));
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

/** Takes a group of 0.2.0 to today's code in one roll, within the budget. */
async function expectOneRoll({ released, group, expectIntact }: Awaited<ReturnType<typeof deploy>>, release: string) {
  expect(await released.status()).toEqual([0, CURRENT, CURRENT, CURRENT]);
  expect(released.regenerate()).toMatchObject({ replaced: SERVERS, destroyed: [] });
  expect(contentsOf(group.tf.path("group"))).toEqual(Object.fromEntries(renderModule(releasedSpecFile(release))));

  const upgraded = await group.observe(async () => {
    expect(await group.berth("roll", "--yes", "--server", "a")).toMatchObject({ code: 0 });
    expect(await released.status()).toEqual([0, CURRENT, STALE, STALE]);
    return group.berth("roll", "--yes");
  });
  expect(upgraded).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });

  await expectIntact();
  for (const server of SERVERS) expect(await group.guestOf(server).run("cat /etc/app/password")).toBe(SECRET);
  const spares = () => site.lab.groups(group.tagsOf()).flatMap(({ pool }) => pool?.members ?? []);
  const watching = Array(released.spares).fill("Warmed:Running");
  await site.lab.waitFor("the spares", () => String(spares().map(({ state }) => state)) === String(watching));
  if (!released.spares) expect(group.launched(upgraded.span)).toEqual(SERVERS);
}

test.concurrent.each(MODES)(
  "in %s mode, a group of 0.1.0 is sent through 0.2.0, and keeps everything",
  async (mode) => {
    const name = `first-${mode}`;
    const deployed = await deploy(`0.1.0/${mode}`, name);
    const { released, group } = deployed;
    const step = { code: 2, stderr: `${upgradeStepFor([name])}\n` };
    expect(await group.berth("status", name)).toMatchObject(step);
    expect(await group.berth("maintain", name, "a")).toMatchObject(step);
    released.regenerate();
    expect(await group.berth("status", "--dir", ".")).toMatchObject(step);
    expect(await group.berth("roll", "--yes")).toMatchObject(step);

    await released.upgradeTo(`0.2.0/${mode}`);
    await expectOneRoll(deployed, `0.2.0/${mode}`);
  },
);

test.concurrent.each(variants(["pinned-eth0"], ["autoscaling", "instance"]))(
  "one roll upgrades the %s group of 0.2.0, with its volumes and secrets",
  async (name) => expectOneRoll(await deploy(`0.2.0/${name}`, `second-${name}`), `0.2.0/${name}`),
);

if (IS_THOROUGH) {
  test.concurrent("one plain apply upgrades a released group in autoscaling mode", async () => {
    const { released, group, expectIntact } = await deploy("0.2.0/autoscaling", "applied");

    expect(released.regenerate()).toMatchObject({ replaced: SERVERS, rollsOnApply: true });
    const upgraded = await group.apply();

    expect(upgraded).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });
    await expectIntact();
    expect(site.lab.groups(group.tagsOf())).toHaveLength(3);
  });
}
