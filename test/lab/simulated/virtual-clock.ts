import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../clock";

const TICK_MS = 1000;
const FOLLOW_MS = 100;

/** Whose pause it is, which decides whether the clock runs ahead for it. */
type Sleeper = "lab" | "test" | "command";

interface Timer {
  at: number;
  sleeper: Sleeper;
  wake(): void;
}

/**
 * A clock that jumps from one timer to the next. It wakes one sleeper at a time, and waits until all that this set off
 * has come to rest, so the same steps give the same events in the same order.
 *
 * It stands still unless someone outside the lab waits. While a command such as Terraform runs, it runs ahead only
 * when that pauses, and otherwise keeps up with the machine's.
 */
export class VirtualClock implements Clock {
  readonly scale = 25;
  /** The latest first. */
  private readonly timers: Timer[] = [];
  private readonly sleepers: Record<Sleeper, number> = { lab: 0, test: 0, command: 0 };
  private readonly held = new Set<Promise<unknown>>();
  private commands = 0;
  private isRunning = false;
  private isStopped = false;
  private following?: NodeJS.Timeout;
  private face?: number;

  constructor(private time = Date.UTC(2030, 0, 1)) {}

  now(): number {
    return this.time;
  }

  sleep(ms: number): Promise<void> {
    return this.add("lab", ms);
  }

  tick(): Promise<void> {
    return this.add("lab", TICK_MS);
  }

  idle(ms = TICK_MS): Promise<void> {
    return this.add("test", ms);
  }

  pass(ms: number): Promise<void> {
    return this.add("command", ms);
  }

  hold<T>(work: Promise<T>): Promise<T> {
    const done: Promise<unknown> = work.catch(() => {}).then(() => this.held.delete(done));
    this.held.add(done);
    return work;
  }

  follow(command: Promise<unknown>): void {
    this.commands++;
    this.show();
    this.following ??= setInterval(() => this.commands > 0 && void this.pass(FOLLOW_MS), FOLLOW_MS).unref();
    const end = () => {
      this.commands--;
      void this.run();
    };
    command.then(end, end);
  }

  share(folder: string, endpoint: string): NodeJS.ProcessEnv {
    const file = join(folder, "clock");
    this.face = openSync(file, "w");
    this.show();
    const preload = JSON.stringify(join(__dirname, "follow-clock.cjs"));
    return { NODE_OPTIONS: `--require ${preload}`, LAB_CLOCK_FILE: file, LAB_CLOCK_URL: endpoint };
  }

  /** Those that sleep never wake. */
  stop(): void {
    this.isStopped = true;
    clearInterval(this.following);
    if (this.face !== undefined) closeSync(this.face);
    this.face = undefined;
  }

  private add(sleeper: Sleeper, ms: number): Promise<void> {
    return new Promise((wake) => {
      const at = this.time + Math.round(ms);
      const place = this.timers.findLastIndex((timer) => timer.at > at) + 1;
      this.timers.splice(place, 0, { at, sleeper, wake });
      this.sleepers[sleeper]++;
      void this.run();
    });
  }

  private get isAwaited(): boolean {
    return !this.isStopped && (this.sleepers.command > 0 || (this.sleepers.test > 0 && this.commands === 0));
  }

  private async run(): Promise<void> {
    if (this.isRunning || !this.isAwaited) return;
    this.isRunning = true;
    for (await this.rest(); this.isAwaited; await this.rest()) {
      const { at, sleeper, wake } = this.timers.pop()!;
      this.sleepers[sleeper]--;
      this.time = at;
      if (this.commands > 0) this.show();
      wake();
    }
    this.isRunning = false;
  }

  private async rest(): Promise<void> {
    for (await nextTurn(); this.held.size > 0; await nextTurn()) await Promise.all(this.held);
  }

  private show(): void {
    if (this.face !== undefined) writeSync(this.face, String(this.time), 0);
  }
}
