import type { Call } from "../record";
import type { Cloud } from "./cloud";

const STEP_MS = 15;
const LONGEST_MS = 400;

/** Slows a request down a little more each time it comes straight back, so that a client that never pauses cannot spin. */
export class Pace {
  private readonly repeats = new Map<string, { count: number; until: number }>();

  constructor(private readonly cloud: Cloud) {}

  async hold({ service, action, params }: Call): Promise<void> {
    const { clock, world } = this.cloud;
    // While it empties a group the provider does pause, by the machine's clock, and a virtual one makes up for that.
    if (world.groups.get(params.AutoScalingGroupNames?.[0])?.max === 0) await clock.pass(1000 * (clock.scale - 1));
    // It does so too while it waits for a stack, for up to 10 s a time.
    const stack = action === "DescribeStacks" ? world.stacks.find(({ id }) => id === params.StackName) : undefined;
    for (let second = 0; second < 25 * (clock.scale - 1) && stack?.status.endsWith("IN_PROGRESS"); second++)
      await clock.pass(1000);

    const key = JSON.stringify([service, action, params]);
    const last = this.repeats.get(key);
    const repeat = { count: last && Date.now() < last.until + LONGEST_MS ? last.count + 1 : 0, until: Infinity };
    this.repeats.set(key, repeat);
    if (repeat.count > 0) await clock.pass(Math.min(repeat.count * STEP_MS, LONGEST_MS) * clock.scale);
    repeat.until = Date.now();
  }
}
