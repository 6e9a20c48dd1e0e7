import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Clock } from "../clock";

const STAND_INS = join(__dirname, "stand-ins.sh");
const REQUEST = "\x01";
const SEPARATOR = "\x1f";

/** A status, a text, or both. A text alone has succeeded. */
export type Answer = boolean | string | [status: number, text: string] | void;

export interface Surroundings {
  readonly clock: Clock;
  readonly root: string;
  readonly path: string;
  print(text: string): void;
  /** From 0 up to 1. */
  random(): number;
  /** Settles once the guest is not frozen. */
  thawed(): Promise<void> | undefined;
  onError(error: unknown): void;
}

/** One run of the agent. The clock stands still whenever the agent is not waiting for an answer. */
export class AgentProcess {
  /** Resolves to the exit status, which is 137 after a kill. */
  readonly exited: Promise<number>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly startedAt: number;
  private release = (): void => {};
  private isKilled = false;

  constructor(
    verb: "run" | "stop" | "pulse",
    private readonly around: Surroundings,
    private readonly answer: (request: string, words: string[]) => Answer | Promise<Answer>,
  ) {
    const env = { PATH: around.path, LC_ALL: "C", TZ: "UTC" };
    this.startedAt = around.clock.now();
    this.child = spawn("/bin/bash", [STAND_INS, verb], { cwd: around.root, env, detached: true });
    this.holdClock();
    this.child.stdin.on("error", () => {});
    this.child.stderr.on("data", (text) => around.onError(new Error(`The agent did not start: ${text}`)));
    createInterface({ input: this.child.stdout }).on("line", (line) => {
      if (this.isKilled) return;
      if (line.startsWith(REQUEST)) this.serve(line.slice(1).split(SEPARATOR)).catch(around.onError);
      else around.print(`${line}\n`);
    });
    this.exited = new Promise((resolve) =>
      this.child.on("close", (status) => {
        this.release();
        resolve(status ?? 137);
      }),
    );
  }

  kill(): void {
    if (this.isKilled || this.child.exitCode !== null) return;
    this.isKilled = true;
    this.release();
    this.holdClock();
    process.kill(-this.child.pid!, "SIGKILL");
  }

  private holdClock(): void {
    void this.around.clock.hold(new Promise<void>((resolve) => (this.release = resolve)));
  }

  private async serve([request, ...words]: string[]): Promise<void> {
    const { around } = this;
    let answer = this.answer(request!, words);
    if (answer instanceof Promise) {
      this.release();
      answer = await answer;
      await around.thawed();
      if (this.isKilled) return;
      this.holdClock();
    }
    const [status, text] = Array.isArray(answer)
      ? answer
      : [answer === false ? 1 : 0, typeof answer === "string" ? answer : ""];
    const now = around.clock.now();
    const clocks = [now, now - this.startedAt].map((ms) => Math.floor(ms / 1000));
    const head = [status, ...clocks, Math.floor(around.random() * 32768), Buffer.byteLength(text)];
    this.child.stdin.write(`${head.join(SEPARATOR)}\n${text}`);
  }
}
