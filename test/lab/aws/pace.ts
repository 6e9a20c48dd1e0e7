import type { Call } from "../record";

const STEP_MS = 15;
const LONGEST_MS = 400;

/** Slows a request down a little more each time it comes straight back, so that a client that never pauses cannot spin. */
export class Pace {
  private readonly repeats = new Map<string, { count: number; until: number }>();

  /** How long to hold the call, in milliseconds. */
  delayOf({ service, action, params }: Call): number {
    const key = JSON.stringify([service, action, params]);
    const last = this.repeats.get(key);
    const count = last && Date.now() < last.until + LONGEST_MS ? last.count + 1 : 0;
    const ms = Math.min(count * STEP_MS, LONGEST_MS);
    this.repeats.set(key, { count, until: Date.now() + ms });
    return ms;
  }
}
