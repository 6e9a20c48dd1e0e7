import { appendFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Play } from "./play";
import { scheduleOf, SHAPES, type Step } from "./schedule";
import { Stage } from "./stage";

// BERTH_SCHEDULES says how many, and BERTH_FIRST_SCHEDULE from which seed. BERTH_STORIES names a file for the story of each
// that breaks a promise.

const COUNT = Number(process.env.BERTH_SCHEDULES ?? 6);
const FIRST = Number(process.env.BERTH_FIRST_SCHEDULE ?? 0);

let stage: Stage;
beforeAll(async () => void (stage = await Stage.build(SHAPES)));
afterAll(() => stage?.stop());

test.each(Array.from({ length: COUNT }, (_, index) => FIRST + index))(
  "schedule %d keeps every promise",
  async (seed) => {
    const schedule = scheduleOf(seed);
    const { breaches, story } = await Play.run(stage, schedule);
    const { BERTH_STORIES } = process.env;
    if (BERTH_STORIES && breaches.length > 0)
      appendFileSync(BERTH_STORIES, `== ${JSON.stringify(schedule)}\n== ${breaches.join("\n== ")}\n${story}\n`);

    expect({ schedule, breaches }).toEqual({ schedule, breaches: [] });
  },
);

test("an agent that restarts without one of its interfaces says so before it waits for that", async () => {
  const steps: Step[] = [
    { at: 0, do: "detach", server: "c" },
    { at: 0, do: "kill the agent", server: "c" },
    { at: 30, do: "apply", servers: ["a"], image: "v2" },
  ];
  const { breaches } = await Play.run(stage, { seed: 1541, shape: "proxy", steps });

  expect(breaches).toEqual([]);
});
