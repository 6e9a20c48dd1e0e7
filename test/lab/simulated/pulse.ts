import type { Answer } from "./agent-process";
import type { SimulatedGuest } from "./guest";

const CLOSED: Answer = [1, ""];
const TIMED_OUT: Answer = [142, ""];
/** A holder that has heard no ping for so long tells AWS that it lives. */
const PATIENCE_MS = 3000;

/** A running spare's connection to its holder. */
export class Pulse {
  private readonly listener?: object;
  private nextAnswerAt = 0;
  private isBroken = false;

  constructor(
    private readonly spare: SimulatedGuest,
    private readonly holder: SimulatedGuest | undefined,
  ) {
    this.listener = holder?.listener;
  }

  /** Once it is broken it stays silent, as TCP may for minutes. */
  async next(timeoutMs: number): Promise<Answer> {
    const { spare, holder } = this;
    const { clock } = spare;
    await clock.sleep(Math.max(0, this.nextAnswerAt - clock.now()));
    if (!holder || !this.listener) return CLOSED;
    if (this.isBroken || !spare.reaches(holder)) {
      this.break();
      await clock.sleep(timeoutMs);
      return TIMED_OUT;
    }
    this.nextAnswerAt = clock.now() + 1000;
    return holder.listener === this.listener ? String(Math.floor(clock.now() / 1000)) : CLOSED;
  }

  break(): void {
    const { holder, listener } = this;
    if (this.isBroken || !listener) return;
    this.isBroken = true;
    void this.spare.clock.sleep(PATIENCE_MS).then(() => holder?.listener === listener && holder.sayAlive());
  }
}
