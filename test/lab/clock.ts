import { setTimeout as delay } from "node:timers/promises";

/** The time of one lab. Times are in milliseconds since the epoch. */
export interface Clock {
  now(): number;
  /** The pause of something inside the lab. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** The pause between two looks of something that polls. */
  tick(): Promise<void>;
  /** The pause between two looks of a test. */
  idle(): Promise<void>;
  /** The pause of a command outside the lab, which has nothing to do meanwhile. */
  pass(ms: number): Promise<void>;
  /** For work that takes no time in the lab, though it takes some on this machine. */
  hold<T>(work: Promise<T>): Promise<T>;
  /** For a command outside the lab, which takes as long there as it does here. */
  follow(command: Promise<unknown>): void;
  /** How many of its milliseconds cost a test as much as one of the machine's. */
  readonly scale: number;
  /** What a command needs in its environment to go by this clock. */
  share(folder: string, endpoint: string): NodeJS.ProcessEnv;
  stop(): void;
}

let nextTick: Promise<void> | undefined;

/** All that poll share one timer, since waking the process costs more than their looks. */
const tick = (): Promise<void> => (nextTick ??= delay(50).then(() => (nextTick = undefined)));

export const REAL_CLOCK: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) => delay(ms, undefined, { signal }),
  tick,
  idle: tick,
  pass: (ms) => delay(ms),
  hold: (work) => work,
  follow() {},
  scale: 1,
  share: () => ({}),
  stop() {},
};
