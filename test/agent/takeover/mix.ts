import fc from "fast-check";
import { KILL_POINTS } from "./kill";

const sometimes = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const rarely = fc.constantFrom(true, false, false, false, false);
const delay = sometimes(fc.integer({ min: 200, max: 3000 }));

const mixes = fc.record({
  /** Which of the three servers is replaced. */
  subject: fc.nat(2),
  cause: fc.constantFrom(
    "apply",
    "apply",
    "two applies",
    "with a peer",
    "recycled",
    "terminated",
    "all gone",
    "damaged volume",
    "bad image",
    "bad image",
  ),
  badImage: fc.constantFrom("unprepared", "unhealthy", "crashing"),
  rollback: fc.boolean(),
  /** A dependency fails every server's check, for longer than the health timeout, before anything else happens. */
  sharedOutage: rarely,
  peer: sometimes(fc.constantFrom("sick", "unready")),
  predecessor: sometimes(fc.constantFrom("hangs", "sticks", "stops slowly", "has a full disk")),
  recoversAfter: fc.integer({ min: 1000, max: 6000 }),
  firstLaunchFails: rarely,
  prepareFailsOnce: rarely,
  api: fc.subarray(["throttle", "server-error", "lost-reply", "unreachable"] as const),
  /** Which calls the faults of `api` hit: one in this many, each. */
  rarity: fc.integer({ min: 5, max: 12 }),
  staleMs: delay,
  guest: fc.record({
    credentialsDelay: delay,
    metadataLag: delay,
    linkDelay: delay,
    diskDelay: delay,
    bootDelay: delay,
  }),
  killedAt: fc.subarray(KILL_POINTS, { maxLength: 2 }),
  rebootsAt: fc.option(fc.constantFrom("decide", "fence", "take", "health", "watch"), { nil: undefined, freq: 2 }),
});

export type Mix = (typeof mixes extends fc.Arbitrary<infer Value> ? Value : never) & { seed: number };

/** A seed always gives the same faults. When each of them strikes still depends on the machine. */
export function mixOf(seed: number): Mix {
  return { seed, ...fc.sample(fc.noBias(mixes), { seed, numRuns: 1 })[0]! };
}
