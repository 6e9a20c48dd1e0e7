import fc from "fast-check";
import { changesOf, type Layout, LAYOUTS } from "../forecast/changes";
import { MADE_UP } from "../forecast/surroundings";
import { BAD_IMAGES, type Image } from "../simulation/images";
import { type Server, SERVERS } from "../simulation/schedule";

export const CONSOLE_EDITS = [
  "terminate the instance",
  "stop the instance",
  "delete the Auto Scaling group",
  "scale it to zero",
  "remove its tags",
  "disassociate an Elastic IP",
  "grow a volume",
  "detach an interface",
] as const;

/** Those of test/forecast/changes.ts that have a running server and take their subnets from the caller. */
const STARTS = ["plain", "loaded", "live", "pair", "disks", "wired", "particular", "borrowed"] as const;

export type ConsoleEdit = (typeof CONSOLE_EDITS)[number];

/** How an operator brings a configuration about. Terraform is killed so many seconds after its first change. */
export type Way = "apply" | "roll" | { rollOnly: Server } | { killAfter: number };

export type Step =
  /** `changes` are titles from test/forecast/changes.ts, where a test holds that no key of the schema is left out. */
  | { do: "change"; changes: string[]; image?: Image; by: Way }
  | { do: "revert"; by: Way }
  | { do: "maintain" | ConsoleEdit; server: Server };

export interface Sequence {
  layout: Layout;
  start: (typeof STARTS)[number];
  steps: Step[];
}

const server = fc.constantFrom(...SERVERS);
const way: fc.Arbitrary<Way> = fc.oneof(
  { weight: 3, arbitrary: fc.constant("apply" as const) },
  { weight: 3, arbitrary: fc.constant("roll" as const) },
  { weight: 1, arbitrary: fc.record({ rollOnly: server }) },
  { weight: 2, arbitrary: fc.record({ killAfter: fc.nat(200) }) },
);

function stepsFor(layout: Layout, start: Sequence["start"]): fc.Arbitrary<Step[]> {
  // A change that is planned for one mode suits a pinned eth0 too.
  const suits = (layouts: readonly Layout[]) => layouts.includes(layout) || (layout === "pinned" && layouts.length > 1);
  const titlesFrom = (from: string) =>
    changesOf(MADE_UP).flatMap((it) => (it.from === from && suits(it.layouts) ? it.title : []));
  const title = fc.oneof(fc.constantFrom(...titlesFrom(start)), fc.constantFrom(...titlesFrom("plain")));
  const change = fc.record({
    do: fc.constant("change" as const),
    changes: fc.uniqueArray(title, { maxLength: 2 }),
    image: fc.oneof(fc.constant(undefined), fc.constantFrom<Image>("v2", "v3"), fc.constantFrom(...BAD_IMAGES)),
    by: way,
  });
  const step: fc.Arbitrary<Step> = fc.oneof(
    { weight: 5, arbitrary: change },
    { weight: 1, arbitrary: fc.record({ do: fc.constant("revert" as const), by: way }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constantFrom("maintain" as const, ...CONSOLE_EDITS), server }) },
  );
  return fc.array(step, { minLength: 2, maxLength: 4 });
}

/** The seed chooses the lifecycle, so that three in a row cover them all. */
export function sequenceOf(seed: number): Sequence {
  const layout = LAYOUTS[seed % LAYOUTS.length]!;
  const draw = <Value>(values: fc.Arbitrary<Value>): Value => fc.sample(fc.noBias(values), { seed, numRuns: 1 })[0]!;
  const start = draw(fc.constantFrom(...STARTS));
  return { layout, start, steps: draw(stepsFor(layout, start)) };
}

/** The sequences that are one step, or one change of a step, simpler. */
export function simpler(sequence: Sequence): Sequence[] {
  const { steps } = sequence;
  const lighter = (step: Step): Step[] =>
    step.do !== "change"
      ? []
      : [
          ...step.changes.map((_, index) => ({ ...step, changes: step.changes.toSpliced(index, 1) })),
          ...(step.image ? [{ ...step, image: undefined }] : []),
        ];
  return [
    ...steps.map((_, index) => steps.toSpliced(index, 1)),
    ...steps.flatMap((step, index) => lighter(step).map((it) => steps.with(index, it))),
  ].map((it) => ({ ...sequence, steps: it }));
}
