import type { Clock } from "./clock";
import type { Params } from "./world";

/** One API request. Calls and events share one sequence, so `seq` orders both. */
export interface Call {
  seq: number;
  time: number;
  /** The instance id, if an instance's credentials signed it; otherwise "terraform", "test" or another access key. */
  caller: string;
  /** The signing name: "ec2", "autoscaling", "elasticloadbalancing", "iam", ... */
  service: string;
  action: string;
  params: Params;
  /** "ok", an error code, or "unreachable" for an instance without a route. Undefined while in flight. */
  outcome?: string;
  /** The kind of the injected fault that hit it. */
  fault?: string;
  /** The key of the rate limit that refused it. */
  throttledBy?: string;
  /** True if it came through one of the lab's proxies. */
  proxied?: boolean;
}

/** A change of state. */
export interface LabEvent {
  seq: number;
  time: number;
  kind: "instance" | "interface" | "volume" | "member" | "target";
  /** The resource: an instance id for a member of a group, an address or instance id for a target. */
  id: string;
  /** Its new state. Attachments end at "detached" ("forced" for a volume torn from a guest), targets at "removed". */
  state: string;
  /** The instance of an attachment, the group of a member, the target group of a target. */
  of?: string;
}

export const isRead = (action: string): boolean => /^(Describe|Get|List)/.test(action);

export class Recorder {
  readonly calls: Call[] = [];
  readonly events: LabEvent[] = [];
  private seq = 0;

  constructor(private readonly clock: Clock) {}

  call(call: Omit<Call, "seq" | "time">): Call {
    const entry = { seq: ++this.seq, time: this.clock.now(), ...call };
    this.calls.push(entry);
    return entry;
  }

  event(event: Omit<LabEvent, "seq" | "time">): void {
    this.events.push({ seq: ++this.seq, time: this.clock.now(), ...event });
  }

  /** What happens from now on. */
  mark(): Span {
    return new Span(this, this.seq);
  }
}

/** The record since a mark. It keeps growing. */
export class Span {
  constructor(
    private readonly recorder: Recorder,
    private readonly after: number,
  ) {}

  get calls(): Call[] {
    return this.recorder.calls.filter(({ seq }) => seq > this.after);
  }

  /** The calls that ask for a change, refused ones included. */
  get writes(): Call[] {
    return this.calls.filter(({ action }) => !isRead(action));
  }

  get events(): LabEvent[] {
    return this.recorder.events.filter(({ seq }) => seq > this.after);
  }

  /** Writes, failed reads and events, a line each: the first thing to print when a test fails. */
  toString(): string {
    const entries = [...this.calls.filter((call) => !isRead(call.action) || call.outcome !== "ok"), ...this.events];
    entries.sort((a, b) => a.seq - b.seq);
    return entries
      .map((entry) => {
        const seconds = ((entry.time - entries[0]!.time) / 1000).toFixed(1).padStart(6);
        if ("kind" in entry) return `${seconds}   ${entry.kind} ${entry.id} ${entry.state} ${entry.of ?? ""}`;
        const params = JSON.stringify(entry.params).slice(0, 160);
        return `${seconds} ${entry.caller} ${entry.action} ${params} ${entry.outcome}`;
      })
      .join("\n");
  }
}
