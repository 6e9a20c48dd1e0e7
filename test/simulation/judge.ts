import { observe } from "../agent/takeover/observe";
import { Promises } from "../agent/takeover/promises";
import type { Call } from "../lab";
import type { SimulatedGuest, SimulatedLab } from "../lab/simulated";
import type { Clients } from "./clients";

const LOOK_MS = 500;
/** By docs/promises.md: until a failure is known, and then until a takedown that was decided before it shows. */
export const NOTICE_MS = { reported: 20_000 + 40_000, silent: 150_000 + 40_000 };
/** What a fault sets off may take the server down so long after the fault has passed. */
const AFTERMATH_MS = 90_000;

export interface Outage {
  server: string;
  from: number;
  to: number;
  /** Until the others can know of it. Zero if Berth has taken the server down. */
  noticeMs: number;
  /** Its spare has ended the instance. */
  isFailover?: boolean;
}

interface Blow {
  server: string;
  until: number;
  noticeMs: number;
}

/** Watches one group for a breach of docs/promises.md. */
export class Judge {
  readonly outages: Outage[] = [];
  maxUnavailable = 1;
  /** Servers that are down, and that whoever now acts cannot know of. */
  excused: string[] = [];
  private readonly promises: Promises;
  private readonly serving = new Map<string, SimulatedGuest>();
  private readonly blows: Blow[] = [];
  private judged = 0;
  private isRetired = false;

  constructor(
    private readonly site: SimulatedLab,
    private readonly clients: Clients,
  ) {
    this.promises = new Promises(site.lab, site.guests);
    observe(site.lab, { caller: "instance", action: "SetInstanceHealth" }, (call) => this.judgeEnding(call));
    void this.watch();
  }

  /** Says that the test itself harms a server. Returns the function to call when that is over. */
  strike(server: string, noticeMs = NOTICE_MS.reported): () => void {
    const blow = { server, until: Infinity, noticeMs };
    this.blows.push(blow);
    return () => void (blow.until = this.site.clock.now() + AFTERMATH_MS);
  }

  retire(): void {
    this.isRetired = true;
  }

  breach(text: string): void {
    this.promises.breach(`At ${this.timeOf(this.site.clock.now())}, ${text}`);
  }

  /** The breaches since the last time. */
  collect(): string[] {
    this.look();
    const { servers } = this.clients;
    // A server that has been retired or removed was meant to go, and is not missed.
    const takedowns = this.outages.slice(this.judged).filter((it) => it.noticeMs === 0 && servers.includes(it.server));
    this.judged = this.outages.length;
    const overruns = takedowns.flatMap(({ server, from }) => {
      const down = this.peersDownAt(server, from).filter((peer) => servers.includes(peer));
      return down.length < this.maxUnavailable
        ? []
        : `At ${this.timeOf(from)}, ${server} was taken down beside ${down}`;
    });
    return [...overruns, ...this.promises.collect()];
  }

  private async watch(): Promise<void> {
    while (!this.isRetired) {
      this.look();
      await this.site.clock.sleep(LOOK_MS);
    }
  }

  private look(): void {
    const { clients, serving } = this;
    const now = this.site.clock.now();
    const { servers } = clients;
    for (const server of new Set([...servers, ...serving.keys()])) {
      const found = clients.servingOf(server);
      const [last, guest] = [serving.get(server), found && !clients.isInMaintenance(found) ? found : undefined];
      if (last && guest !== last)
        this.outages.push({ server, from: now, to: Infinity, noticeMs: this.noticeOf(server, last) });
      if (guest) serving.set(server, guest);
      else serving.delete(server);
    }
    for (const outage of this.outages) {
      if (outage.to === Infinity && (serving.has(outage.server) || !servers.includes(outage.server))) outage.to = now;
    }
  }

  private noticeOf(server: string, guest: SimulatedGuest): number {
    const blows = this.blows.filter((blow) => blow.server === server && blow.until > this.site.clock.now());
    return Math.max(guest.isSick ? NOTICE_MS.reported : 0, ...blows.map(({ noticeMs }) => noticeMs));
  }

  private peersDownAt(server: string, time: number): string[] {
    const isDown = ({ from, to, noticeMs }: Outage) => from + noticeMs <= time && time < to;
    return this.outages
      .filter((it) => it.server !== server && !this.excused.includes(it.server) && isDown(it))
      .map((it) => it.server);
  }

  private judgeEnding({ caller, params }: Call): void {
    const guest = this.site.guests.get(params.InstanceId);
    const server = guest.machine.instance.tags["berth:server"]!;
    if (caller !== guest.id) return this.judgeFailover(server);
    if (this.clients.isInMaintenance(guest)) return this.breach(`${server} ended itself in maintenance`);

    const isServing = guest.machine.targetLifecycleState() === "InService";
    const isSick = /health check keeps failing/.test(guest.console.slice(-400)) && guest.isSick;
    const down = this.peersDownAt(server, this.site.clock.now());
    if (isServing && isSick && down.length >= this.maxUnavailable) this.breach(`${server} ended itself beside ${down}`);
  }

  /** A spare ends only a server that has lately been silent, and not beside others that Berth has ended. */
  private judgeFailover(server: string): void {
    const now = this.site.clock.now();
    const isSilencing = (blow: Blow) =>
      blow.server === server && blow.noticeMs === NOTICE_MS.silent && blow.until > now;
    const open = this.outages.filter(({ to }) => to === Infinity);
    const own = open.find((it) => it.server === server);
    if (!own && !this.blows.some(isSilencing)) this.breach(`a spare ended ${server}, which worked`);

    const ended = open.filter((it) => it !== own && (it.isFailover || it.noticeMs === 0)).map((it) => it.server);
    if (ended.length >= this.maxUnavailable) this.breach(`a spare ended ${server} beside ${ended}`);
    if (own) own.isFailover = true;
  }

  private timeOf(time: number): string {
    return new Date(time).toISOString().slice(11, 19);
  }
}
