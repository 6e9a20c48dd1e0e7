import { appendFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { Rig } from "../agent/takeover/rig";
import { DATA, SERVICE } from "../agent/takeover/specs";
import { IS_THOROUGH } from "../support/thorough";
import { mixOf } from "./mix";
import { Play } from "./play";

// Seeded mixes of partitions, API faults and hangs on groups with running spares, at the agent's own pace. BERTH_MIXES says
// how many, BERTH_FIRST_MIX from which seed, and BERTH_MIX_LOG names a file that gets each verdict as it comes.

const COUNT = Number(process.env.BERTH_MIXES ?? (IS_THOROUGH ? 6 : 1));
const FIRST = Number(process.env.BERTH_FIRST_MIX ?? 0);
const MINUTE = 60_000;

const THREE = {
  ...SERVICE,
  servers: ["a", "b", "c"],
  standby: "running",
  rollout: { minHealthySeconds: 2 },
} satisfies Partial<Spec>;
const volumes = { data: { sizeGib: 1, mountPoint: DATA } };
const SHAPES: Partial<Spec>[] = [{ volumes, hardFence: true }, {}, { volumes }];

let rig: Rig;
let plays: Play[];

// A mix mostly waits, so a long run has several groups side by side.
beforeAll(async () => {
  rig = await Rig.start();
  rig.watchdogSeconds = "";
  const placements = Array.from({ length: Math.min(Math.ceil(COUNT / 8), 9) }, (_, index) => ({
    call: `group${index}`,
    spec: { ...THREE, ...SHAPES[index % SHAPES.length], name: `group${index}` },
  }));
  await rig.deploy(...placements);
  plays = await Promise.all(placements.map(async (it) => new Play(rig, await rig.serversOf(it))));
});
afterAll(() => rig?.lab.stop());

test(
  "one owner, no synced write lost, and no failover without a hang, beyond the budget or twice",
  async () => {
    const seeds = Array.from({ length: COUNT }, (_, index) => FIRST + index);
    const failures: string[] = [];
    const playAll = async (play: Play) => {
      for (let seed; (seed = seeds.shift()) !== undefined;) {
        const mix = mixOf(seed);
        const { failovers, breaches } = await play
          .run(mix)
          .catch((error: Error) => ({ failovers: 0, breaches: [error.message] }));
        const found = [...breaches, ...rig.promises.collect()].map((it) => `Mix ${JSON.stringify(mix)}: ${it}`);
        const { BERTH_MIX_LOG } = process.env;
        if (BERTH_MIX_LOG)
          appendFileSync(BERTH_MIX_LOG, `${found.join("\n") || `Mix ${seed}: kept, ${failovers} failovers`}\n`);
        failures.push(...found);
      }
    };
    await Promise.all(plays.map(playAll));

    expect(failures.join("\n\n")).toBe("");
  },
  (20 + COUNT) * MINUTE,
);

test("the roles allow every call that was made", async () => {
  expect(await rig.permissions.refused()).toEqual([]);
});
