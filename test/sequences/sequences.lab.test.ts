import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { chunks } from "../../src/aws";
import { Rehearsal } from "./rehearsal";
import { type Sequence, sequenceOf, simpler } from "./sequence";
import { type Site, startSite } from "./site";

// BERTH_SEQUENCES says how many, and BERTH_FIRST_SEQUENCE from which seed. With BERTH_SHRINK=1, one that fails is cut down
// to what it needs. BERTH_STORIES names a file for the story of each that fails.

const COUNT = Number(process.env.BERTH_SEQUENCES ?? 3);
const FIRST = Number(process.env.BERTH_FIRST_SEQUENCE ?? 0);
/** A lab remembers every call, and slows down with them. */
const SEQUENCES_A_LAB = 8;

const seeds = Array.from({ length: COUNT }, (_, index) => FIRST + index);

describe.each(chunks(seeds, SEQUENCES_A_LAB).map((some) => [some[0], some] as const))("from seed %d", (_, some) => {
  let site: Site | undefined;
  let played = 0;
  const play = (sequence: Sequence) => Rehearsal.run(site!, sequence, played++);
  beforeAll(async () => void (site = await startSite()));
  afterAll(async () => {
    await site?.lab.stop();
    site = undefined;
  });

  async function shrink(sequence: Sequence, findings: string[]): Promise<[Sequence, string[]]> {
    for (const candidate of process.env.BERTH_SHRINK ? simpler(sequence) : []) {
      const found = await play(candidate);
      if (found.length > 0) return shrink(candidate, found);
    }
    return [sequence, findings];
  }

  test.each(some)("sequence %d keeps every promise", async (seed) => {
    const drawn = sequenceOf(seed);
    const found = await play(drawn);
    const [sequence, findings] = found.length > 0 ? await shrink(drawn, found) : [drawn, found];

    expect([JSON.stringify(sequence), ...findings]).toEqual([JSON.stringify(sequence)]);
  });
});
