import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { mixOf, playMix } from "./mix";
import { Rig } from "./rig";
import type { Server } from "./server";
import { PROXY, STORE } from "./specs";

// Seeded mixes of faults. BERTH_MIXES says how many, and BERTH_FIRST_MIX from which seed.

const COUNT = Number(process.env.BERTH_MIXES ?? 12);
const FIRST = Number(process.env.BERTH_FIRST_MIX ?? 0);
/** A mix mostly waits, so several run side by side. The seed decides on which group. */
const SPECS = [STORE, PROXY, { ...STORE, name: "store-2" }, { ...PROXY, name: "proxy-2" }];
/** A lab remembers every instance, and slows down with them. */
const MIXES_PER_LAB = 100;

function chunks(seeds: number[], size: number): [string, number[]][] {
  const starts = seeds.flatMap((_, index) => (index % size === 0 ? [index] : []));
  return starts
    .map((start) => seeds.slice(start, start + size))
    .map((chunk) => [`${chunk[0]} to ${chunk.at(-1)}`, chunk]);
}

const allSeeds = Array.from({ length: COUNT }, (_, index) => FIRST + index);

describe.each(chunks(allSeeds, MIXES_PER_LAB))("the lab of seeds %s", (_, labSeeds) => {
  let rig: Rig;
  let servers: Server[];

  beforeAll(async () => {
    rig = await Rig.start();
    await rig.deploy(...SPECS);
    servers = SPECS.map(({ name }) => rig.server(name));
  });
  afterAll(() => rig?.lab.stop());
  afterEach(() => rig.liftFaults());

  test.each(chunks(labSeeds, SPECS.length))("keeps every promise under mixes %s", async (_, seeds) => {
    const failures = await Promise.all(
      seeds.map((seed) =>
        playMix(rig, servers[seed % SPECS.length]!, seed).then(
          () => [],
          (error: Error) => [`Mix ${seed}, ${JSON.stringify(mixOf(seed))}: ${error.message}`],
        ),
      ),
    );

    expect([...failures.flat(), ...rig.promises.collect()].join("\n\n")).toBe("");
  });

  test("saw only calls that the roles allow", async () => {
    expect(await rig.permissions.refused()).toEqual([]);
  });
});
