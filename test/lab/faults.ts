import type { Call } from "./record";

export type Fault = {
  /** Which calls it hits. Left out, all. */
  action?: string | RegExp;
  /** An instance id, "terraform", or "instance" for any instance. */
  caller?: string;
  when?: (call: Call) => boolean;
  /** How many calls it hits. Left out, all until it is lifted. */
  times?: number;
} & (
  | { kind: "throttle" }
  | { kind: "server-error" }
  | { kind: "error"; code: string; message?: string; status?: number }
  /** The call takes effect, and the connection is cut before the reply. */
  | { kind: "lost-reply" }
  /** The connection is cut, and the call has no effect. */
  | { kind: "unreachable" }
  /** Reads see the world of `ms` ago, though never from before the fault was injected. */
  | { kind: "stale"; ms: number }
  | { kind: "delay"; ms: number }
  /** Runs `until` when the call arrives and lets the call go on once that settles. */
  | { kind: "hold"; until: (call: Call) => unknown }
);

export class Faults {
  private readonly armed = new Map<Fault, number>();

  /** Returns the function that lifts the fault. */
  add(fault: Fault): () => void {
    this.armed.set(fault, fault.times ?? Infinity);
    return () => void this.armed.delete(fault);
  }

  clear(): void {
    this.armed.clear();
  }

  has(kind: Fault["kind"]): boolean {
    return [...this.armed.keys()].some((fault) => fault.kind === kind);
  }

  /** How far back a stale read may look. */
  get longestLag(): number {
    return Math.max(0, ...[...this.armed.keys()].map((fault) => (fault.kind === "stale" ? fault.ms : 0)));
  }

  /** The first fault that hits the call, now used once. */
  take(call: Call): Fault | undefined {
    for (const [fault, left] of this.armed) {
      if (!hits(fault, call)) continue;
      if (left > 1) this.armed.set(fault, left - 1);
      else this.armed.delete(fault);
      return fault;
    }
    return undefined;
  }
}

function hits({ kind, action, caller, when }: Fault, call: Call): boolean {
  if (kind === "stale" && !call.action.startsWith("Describe")) return false;
  if (typeof action === "string" ? action !== call.action : action?.test(call.action) === false) return false;
  if (caller === "instance" ? !call.caller.startsWith("i-") : caller && caller !== call.caller) return false;
  return when?.(call) ?? true;
}
