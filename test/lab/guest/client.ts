import { isIPv6 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ADDRESSES, type Reply, type Vpc } from "./vpc";

export interface PollOptions {
  path?: string;
  intervalMs?: number;
}

/** An HTTP client outside the VPC, so a guest's reply arrives only if it leaves by the right ENI. */
export class Client {
  constructor(
    private readonly vpc: Vpc,
    private readonly toPrivate: (address: string) => string,
  ) {}

  get(address: string, port: number, path = "/", timeoutMs = 3000): Promise<Reply | undefined> {
    const localAddress = isIPv6(address) ? ADDRESSES.client6 : ADDRESSES.client;
    return this.vpc.get({ host: this.toPrivate(address), port, path, localAddress }, timeoutMs);
  }

  /** Requests overlap: one that was dropped would otherwise hide the first reply until TCP tries again. */
  async waitForReply(
    address: string,
    port: number,
    options: PollOptions & { match?: RegExp | string; timeoutMs?: number } = {},
  ): Promise<Reply> {
    const { path, match = "", intervalMs = 50, timeoutMs = 120_000 } = options;
    const deadline = Date.now() + timeoutMs;
    let first: Reply | undefined;
    let last: Reply | undefined;
    while (!first) {
      if (Date.now() > deadline) throw new Error(`No reply from ${address}:${port}; last: ${JSON.stringify(last)}`);
      void this.get(address, port, path).then((reply) => {
        last = reply ?? last;
        if (reply?.status === 200 && reply.body.match(match)) first ??= reply;
      });
      await sleep(intervalMs);
    }
    return first;
  }

  /** Each sample has the time at which its request was sent. */
  watch(address: string, port: number, { path, intervalMs = 100 }: PollOptions = {}) {
    const samples: Promise<{ at: number; body?: string }>[] = [];
    const timer = setInterval(() => {
      const at = Date.now();
      samples.push(this.get(address, port, path).then((reply) => ({ at, body: reply?.body })));
    }, intervalMs).unref();
    return {
      stop: () => {
        clearInterval(timer);
        return Promise.all(samples);
      },
    };
  }
}
