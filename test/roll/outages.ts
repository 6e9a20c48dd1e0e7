import type { Guests } from "../lab/guest";

export interface Outage {
  server: string;
  /** The last reply before it and the first after it, as in `Date.now()`. */
  from: number;
  to: number;
}

/**
 * Polls every address from outside the VPC, until the returned function is called. A server is down from one reply to
 * the next if a request was lost in between, or if the two came from different instances.
 */
export function pollEvery(client: Guests["client"], addresses: Record<string, string>, port: number) {
  const started = Date.now();
  const requests: Promise<{ server: string; at: number; body?: string }>[] = [];
  const timer = setInterval(() => {
    for (const [server, address] of Object.entries(addresses)) {
      const at = Date.now();
      requests.push(client.get(address, port).then((reply) => ({ server, at, ...reply })));
    }
  }, 200).unref();

  return async (): Promise<Outage[]> => {
    clearInterval(timer);
    const samples = (await Promise.all(requests)).sort((a, b) => a.at - b.at);
    const outages: Outage[] = [];
    for (const server of Object.keys(addresses)) {
      let last: { at: number; body?: string } = { at: started };
      let lost = false;
      for (const sample of samples.filter((it) => it.server === server)) {
        if (!sample.body) {
          lost = true;
          continue;
        }
        if (lost || sample.body !== (last.body ?? sample.body)) {
          // Replies that were under way when a server went down do not split its outage in two.
          const previous = outages.at(-1);
          if (previous?.server === server && last.at - previous.to < 500) previous.to = sample.at;
          else outages.push({ server, from: last.at, to: sample.at });
        }
        [last, lost] = [sample, false];
      }
      if (lost) outages.push({ server, from: last.at, to: Infinity });
    }
    return outages.sort((a, b) => a.from - b.from);
  };
}

export function mostDownAtOnce(outages: readonly Outage[]): number {
  const downAt = (time: number) => outages.filter(({ from, to }) => from <= time && time < to).length;
  return Math.max(0, ...outages.map(({ from }) => downAt(from)));
}
