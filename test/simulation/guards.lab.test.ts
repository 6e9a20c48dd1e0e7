import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Play } from "./play";
import { type Schedule, type Server, SHAPES, type Step } from "./schedule";
import { Stage } from "./stage";

// Each guard that the Spin model names is taken out of the real agent, which must then break a promise.

interface Guard {
  /** The agent's text, and what takes its place. */
  cut: [string, string];
  shape?: Schedule["shape"];
  steps: Step[];
  breach: RegExp;
}

const apply = (at: number, ...servers: Server[]): Step => ({
  at,
  do: "apply",
  servers,
  image: "v2",
  mustSucceed: true,
});
const AT_ONCE: Step[] = [
  apply(0, "a"),
  apply(0, "b"),
  { at: 0, do: "trouble the API", kind: "stale", oneIn: 1, for: 70 },
];
const OVER_BUDGET = /was taken down beside/;
const GAVE_UP = /the successor of \w gave up/;

const GUARDS: Record<string, Guard> = {
  claim: { cut: ['read -r claimant _ <<<"${FLEET[$asg.claim]-}"', "return 1"], steps: AT_ONCE, breach: OVER_BUDGET },
  read_back: {
    cut: ['set_tags "${LEASE_TAGS[$kind]}" "$value"\nreturn 1', 'set_tags "${LEASE_TAGS[$kind]}" "$value"'],
    steps: AT_ONCE,
    breach: OVER_BUDGET,
  },
  withdraw: { cut: ['withdraw_lease "$kind"', ":"], steps: AT_ONCE, breach: GAVE_UP },
  claim_ends: {
    cut: ["${FLEET[$claimant.lifecycle]-} == Pending* &&", "$claimant == i-* &&"],
    steps: [apply(0, "a", "b")],
    breach: GAVE_UP,
  },
  rival: {
    cut: [' || [[ ${FLEET[generations]} != " $ASG" ]]', ""],
    steps: [
      { at: 0, do: "terminate", server: "a" },
      { at: 0, do: "stall", server: "a", action: "SetDesiredCapacity", for: 160 },
      apply(0, "a"),
      apply(150, "b"),
    ],
    breach: OVER_BUDGET,
  },
  health: {
    cut: [`has_reported "$holder" 'ready|healthy'`, "true"],
    steps: [{ at: 0, do: "sicken", server: "b", for: 150 }, apply(30, "a")],
    breach: OVER_BUDGET,
  },
  when_down: {
    cut: ['has_reported "$predecessor" unhealthy || ', ""],
    steps: [
      { at: 0, do: "sicken", server: "a", for: 900 },
      { at: 0, do: "sicken", server: "b", for: 900 },
      apply(0, "a"),
    ],
    breach: GAVE_UP,
  },
  fence: {
    cut: ['scale "$asg" 0 || return 1', ":"],
    steps: [apply(0, "a")],
    breach: /took eni-\w+ from i-\w+, which stays/,
  },
  is_older: {
    cut: ["is_older_asg() {", "is_older_asg() { [[ $1 != $2 ]]; return $?"],
    steps: [{ at: 0, do: "terminate", server: "a" }, apply(10, "a")],
    breach: GAVE_UP,
  },
  no_force: {
    cut: [
      'speed_up_termination "$holder" "$patience_ends"',
      'call_aws ec2 DetachVolume "VolumeId=$volume_id" Force=true',
    ],
    shape: "store",
    steps: [apply(0, "a")],
    breach: /was forced off/,
  },
  lock: {
    cut: ['if is_future "${FLEET[$asg.lock]-}"; then', "if false; then"],
    shape: "spared",
    steps: [
      { at: 0, do: "freeze", server: "a", for: 200 },
      { at: 0, do: "freeze", server: "b", for: 200 },
      { at: 0, do: "trouble the API", kind: "stale", oneIn: 1, for: 30 },
    ],
    breach: /a spare ended \w beside/,
  },
  alive: {
    cut: ["((second > since))", "false"],
    shape: "spared",
    steps: [{ at: 0, do: "partition", server: "a", for: 40 }],
    breach: /a spare ended a, which worked/,
  },
};

/** A race needs its moment, which one of so many seeds gives it. */
const SEEDS = 12;

let stage: Stage;
beforeAll(async () => void (stage = await Stage.build(SHAPES)));
afterAll(() => stage?.stop());

test.each(Object.entries(GUARDS))("the guard %s is needed, and is enough", async (_, guard) => {
  const { cut, shape = "proxy", steps, breach } = guard;
  const without = (agent: string): string => {
    if (agent.split(cut[0]).length !== 2) throw new Error(`The agent does not have this once: ${cut[0]}`);
    return agent.replace(cut[0], () => cut[1]);
  };
  let [seed, breaches] = [0, ""];
  while (!breach.test(breaches) && ++seed <= SEEDS) {
    breaches = (await Play.run(stage, { seed, shape, steps }, without)).breaches.join("\n");
  }

  expect(breaches).toMatch(breach);
  expect((await Play.run(stage, { seed, shape, steps })).breaches).toEqual([]);
});

test("these are the guards of the model", () => {
  const model = readFileSync(join(__dirname, "../model/takeover.pml"), "utf8");
  expect(new Set([...model.matchAll(/GUARD\((\w\w+)\)/g)].map(([, guard]) => guard))).toEqual(
    new Set(Object.keys(GUARDS)),
  );
});

test("a seed replays exactly, and another does not", async () => {
  const steps: Step[] = [...AT_ONCE, { at: 20, do: "freeze", server: "c", for: 100 }];
  const storyOf = async (seed: number) => (await Play.run(stage, { seed, shape: "spared", steps })).story;
  const story = await storyOf(1);

  expect(story).toMatch(/c\d+ calls SetInstanceHealth: ok/);
  expect(await storyOf(1)).toBe(story);
  expect(await storyOf(2)).not.toBe(story);
});
