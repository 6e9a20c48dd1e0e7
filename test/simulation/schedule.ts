import fc from "fast-check";
import { BAD_IMAGES, type Image } from "./images";

export const SERVERS = ["a", "b", "c"] as const;
export const SHAPES = ["proxy", "store", "spared", "keyed"] as const;
const MOMENTS = ["terminate", "recycle", "reboot", "kill the agent", "detach", "untag", "delete the group"] as const;
const SPELLS = ["freeze", "sicken", "unready", "partition", "cut off from AWS", "maintain"] as const;
const API_FAULTS = ["throttle", "server-error", "lost-reply", "unreachable", "stale"] as const;

/** As test/sequences/in-place.ts has a service take them. */
const VALUES = ["two", "three", "invalid", "unloadable", "harmful"] as const;

const STALLED = [
  "CreateOrUpdateTags",
  "SetDesiredCapacity",
  "AttachNetworkInterface",
  "CompleteLifecycleAction",
] as const;

export type Server = (typeof SERVERS)[number];
export type Shape = (typeof SHAPES)[number];
export type Moment = (typeof MOMENTS)[number];
export type Spell = (typeof SPELLS)[number];

/** Times are in seconds, from when all three servers are first in service. */
export type Step = { at: number } & (
  | { do: "apply"; servers: Server[]; image: Image; rollback?: boolean; mustSucceed?: boolean }
  | { do: "store a secret"; value: (typeof VALUES)[number] }
  | { do: Moment; server: Server }
  | { do: Spell; server: Server; for: number }
  | { do: "trouble the API"; kind: (typeof API_FAULTS)[number]; oneIn: number; for: number }
  /** One call of the server's next instance is so long on its way. */
  | { do: "stall"; server: Server; action: (typeof STALLED)[number]; for: number }
);

export interface Schedule {
  /** Fixes all that the steps leave open: ids, the agents' dice, and how long each call takes. */
  seed: number;
  shape: Shape;
  steps: Step[];
}

const server = fc.constantFrom(...SERVERS);
// Steps crowd around a few moments, since the faults of a protocol lie where things happen at once.
const at = fc.tuple(fc.constantFrom(0, 50, 70, 100, 200), fc.nat(12)).map(([moment, offset]) => moment + offset);
const spell = fc.oneof(fc.integer({ min: 3, max: 40 }), fc.integer({ min: 150, max: 420 }));

const apply = fc.record({
  at,
  do: fc.constant("apply" as const),
  servers: fc.oneof(
    server.map((it) => [it]),
    fc.subarray([...SERVERS], { minLength: 1 }),
  ),
  image: fc.oneof(
    { arbitrary: fc.constantFrom<Image>("v2", "v3"), weight: 2 },
    { arbitrary: fc.constantFrom(...BAD_IMAGES), weight: 1 },
  ),
  rollback: fc.boolean(),
});

const step: fc.Arbitrary<Step> = fc.oneof(
  { weight: 4, arbitrary: apply },
  { weight: 3, arbitrary: fc.record({ at, do: fc.constantFrom(...MOMENTS), server }) },
  { weight: 3, arbitrary: fc.record({ at, do: fc.constantFrom(...SPELLS), server, for: spell }) },
  {
    weight: 1,
    arbitrary: fc.record({
      at,
      do: fc.constant("stall" as const),
      server,
      action: fc.constantFrom(...STALLED),
      for: fc.nat(14),
    }),
  },
  {
    weight: 1,
    arbitrary: fc.record({
      at,
      do: fc.constant("trouble the API" as const),
      kind: fc.constantFrom(...API_FAULTS),
      oneIn: fc.integer({ min: 2, max: 10 }),
      for: spell,
    }),
  },
);

const rotation = fc.record({ at, do: fc.constant("store a secret" as const), value: fc.constantFrom(...VALUES) });

export function scheduleOf(seed: number): Schedule {
  const schedules = fc.record({
    shape: fc.constantFrom(...SHAPES),
    steps: fc.array(step, { minLength: 2, maxLength: 6 }),
    rotations: fc.array(rotation, { minLength: 1, maxLength: 2 }),
  });
  const { shape, steps, rotations } = fc.sample(fc.noBias(schedules), { seed, numRuns: 1 })[0]!;
  return { seed, shape, steps: [...steps, ...(shape === "keyed" ? rotations : [])].sort((a, b) => a.at - b.at) };
}
