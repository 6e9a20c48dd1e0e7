import { appendFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { chunks } from "../../../src/aws";
import { IS_THOROUGH } from "../../support/thorough";
import { Budget } from "./budget";
import { mixOf } from "./mix";
import { Play } from "./play";
import { type Placement, Rig } from "./rig";
import { PROXY, STORE } from "./specs";

// Seeded mixes of faults. BERTH_MIXES says how many, BERTH_FIRST_MIX from which seed, and BERTH_MIX_LOG names a file
// that gets each verdict as it comes.

const COUNT = Number(process.env.BERTH_MIXES ?? (IS_THOROUGH ? 12 : 1));
const FIRST = Number(process.env.BERTH_FIRST_MIX ?? 0);
/** A lab remembers every instance, and slows down with them. */
const MIXES_PER_LAB = 50;
const MINUTE = 60_000;

const THREE = { name: "twin", servers: ["a", "b", "c"], rollout: { healthTimeoutSeconds: 25, minHealthySeconds: 2 } };
const WITH_VOLUMES = { ...STORE, ...THREE, volumes: { data: { ...STORE.volumes.data, filesystem: "xfs" as const } } };

const allSeeds = Array.from({ length: COUNT }, (_, index) => FIRST + index);

describe.each(chunks(allSeeds, MIXES_PER_LAB).map((seeds) => [seeds[0], seeds] as const))(
  "from seed %s",
  (_, seeds) => {
    let rig: Rig;
    let budgets: Budget[];

    // A mix mostly waits, so several run side by side, and a long run has three more groups for that. All the groups have
    // one name, which makes each a stranger to the others.
    beforeAll(async () => {
      rig = await Rig.start();
      rig.watchdogSeconds = "";
      const placements: Placement[] = [
        { call: "proxy", spec: { ...PROXY, ...THREE } },
        { call: "first", spec: { ...STORE, ...THREE } },
        { call: "elsewhere", spec: WITH_VOLUMES, network: await rig.lab.network({ cidr: "10.1.0.0/16" }) },
        { call: "third", spec: { ...STORE, ...THREE } },
        { call: "fourth", spec: WITH_VOLUMES },
      ].slice(0, seeds.length > 2 ? undefined : 2);
      await rig.deploy(...placements);
      budgets = await Promise.all(placements.map(async (it) => new Budget(rig, await rig.serversOf(it))));
    });
    afterAll(() => rig?.lab.stop());

    async function playAll(budget: Budget, queue: number[], label: string): Promise<string[]> {
      const failures: string[] = [];
      for (let seed; (seed = queue.shift()) !== undefined;) {
        const mix = mixOf(seed);
        const errors = await new Play(rig, budget, mix).run().then(
          () => [],
          (error: Error) => [`${error.message.split("\n")[0]}\n${budget.servers[0]!.consoles()}`],
        );
        // A breach names its instance, and may be of a mix that ran beside this one.
        const found = [...errors, ...rig.promises.collect()].map((it) => `${label} ${JSON.stringify(mix)}: ${it}`);
        const { BERTH_MIX_LOG } = process.env;
        if (BERTH_MIX_LOG) appendFileSync(BERTH_MIX_LOG, `${found.join("\n") || `${label} ${seed}: kept`}\n`);
        failures.push(...found);
      }
      return failures;
    }

    test(
      "every promise is kept: with volumes and targets, and in every sixth mix without them too",
      async () => {
        const [proxy, ...stores] = budgets as [Budget, ...Budget[]];
        const queue = [...seeds];
        const failures = await Promise.all([
          playAll(
            proxy,
            seeds.filter((seed) => seed % 6 === 0),
            "Proxy mix",
          ),
          ...stores.map((store) => playAll(store, queue, "Mix")),
        ]);

        expect(failures.flat().join("\n\n")).toBe("");
      },
      (20 + seeds.length) * MINUTE,
    );

    test("the roles allow every call that was made", async () => {
      expect(await rig.permissions.refused()).toEqual([]);
    });
  },
);
