import { once } from "node:events";
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { connect, type Socket } from "node:net";
import { REGION } from "./aws/cloud";
import { API_VERSIONS, encodeForm, Reply } from "./aws/wire";
import { bodyOf } from "./body";
import { startNursery } from "./moto-nursery";
import { isRead } from "./record";
import type { Params } from "./world";

interface Message {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const JSON_TARGETS: Record<string, string> = {
  ssm: "AmazonSSM",
  kms: "TrentService",
  secretsmanager: "secretsmanager",
};

/** A moto server of the lab's own. */
export class Moto {
  /** Replies to reads, until the service's next write. moto spends 15 to 50 ms on each. */
  private readonly cache = new Map<string, Map<string, Promise<Reply>>>();
  /** moto is not safe for concurrent requests. */
  private queue: Promise<unknown> = Promise.resolve();

  /** Sees each request that has to wait for moto. */
  onRequest = (reply: Promise<Reply>): unknown => reply;

  private constructor(
    /** The server ends when this closes. */
    private readonly lifeline: Socket,
    private readonly url: string,
  ) {}

  /** `npm test` starts one nursery for all labs, and names its socket in BERTH_MOTO_NURSERY. */
  static async start(program: string): Promise<Moto> {
    const shared = process.env.BERTH_MOTO_NURSERY;
    const nursery = shared ? { socket: shared, stop() {} } : await startNursery(program);
    const lifeline = connect(nursery.socket).setEncoding("utf8");
    const [url] = await once(lifeline, "data");
    await nursery.stop();
    return new Moto(lifeline, url);
  }

  stop(): void {
    this.lifeline.destroy();
  }

  async call(service: string, action: string, params: Params = {}): Promise<Params> {
    return (await this.query(service, action, params)).tree();
  }

  query(service: string, action: string, params: Params): Promise<Reply> {
    // moto picks the service by the signature's scope, and checks nothing else of it.
    const authorization = `AWS4-HMAC-SHA256 Credential=lab/20260101/${REGION}/${service}/aws4_request, SignedHeaders=host, Signature=0`;
    const [body, headers] =
      service in API_VERSIONS
        ? [encodeForm(service, action, params), { "content-type": "application/x-www-form-urlencoded" }]
        : [
            JSON.stringify(params),
            { "content-type": "application/x-amz-json-1.1", "x-amz-target": `${JSON_TARGETS[service]}.${action}` },
          ];
    return this.send(service, action, {
      method: "POST",
      path: "/",
      headers: { authorization, ...headers },
      body: Buffer.from(body),
    });
  }

  send(service: string, action: string, message: Message): Promise<Reply> {
    if (!isRead(action)) this.cache.delete(service);
    // moto moves a load balancer from `provisioning` to `active` by being asked.
    if (!isRead(action) || action === "DescribeLoadBalancers") return this.enqueue(message);
    const replies = this.cache.get(service) ?? new Map<string, Promise<Reply>>();
    const key = `${action} ${message.path} ${message.body.toString("latin1")}`;
    if (!replies.has(key)) this.cache.set(service, replies.set(key, this.enqueue(message)));
    return replies.get(key)!;
  }

  private enqueue({ method, path, headers, body }: Message): Promise<Reply> {
    const reply = this.queue.then(async () => {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const own = { host: new URL(this.url).host, "content-length": String(body.length) };
        const options = { method, headers: { ...headers, ...own }, agent: false, signal: AbortSignal.timeout(180_000) };
        httpRequest(this.url + path, options, resolve)
          .on("error", reject)
          .end(body);
      });
      const kept = Object.entries(response.headers).filter(([name]) =>
        /^(content-type|location|smithy-|x-amz)/.test(name),
      );
      // Clients retry a 500 for minutes, and moto's are never transient.
      const status = response.statusCode === 500 ? 400 : response.statusCode!;
      return new Reply(status, await bodyOf(response), Object.fromEntries(kept) as Record<string, string>);
    });
    this.queue = reply.catch(() => {});
    this.onRequest(reply);
    return reply;
  }
}
