/** A forward proxy that leads only to the lab. It opens no connection itself. [RFC 9110, CONNECT and status 407] */
import { createServer, STATUS_CODES, type IncomingMessage, type RequestListener, type Server } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { Socket } from "node:net";
import type { Certificate } from "./certificate";

export interface ProxyOptions {
  /** With these, the proxy demands basic authentication. */
  credentials?: { username: string; password: string };
}

export interface ProxiedRequest {
  /** "CONNECT" for a tunnel, which may carry many calls. */
  method: string;
  /** `HOST:PORT`. */
  target: string;
  /** The client's address. */
  from: string;
  outcome: "passed" | "unauthenticated" | "forbidden";
}

/** Where a proxy stands, and where it leads. */
export interface ProxySite {
  /** Makes the server answer somewhere, and resolves to that `HOST:PORT`. */
  listen(server: Server): Promise<string>;
  /** The lab's URL, as the proxy's clients know it. */
  endpoint: string;
}

const STATUSES = { passed: 200, unauthenticated: 407, forbidden: 403 };
const CHALLENGE = 'Basic realm="lab"';
const TLS_HANDSHAKE = 0x16;

const targetOf = ({ hostname, port, protocol }: URL): string =>
  `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;

export class HttpProxy {
  /** Everything that the proxy was asked for, in order. */
  readonly requests: ProxiedRequest[] = [];
  /** The lab's URL with TLS, which answers only through the proxy. */
  readonly secureEndpoint: string;
  /** The PEM that a client of `secureEndpoint` must trust, and a file that holds it. */
  readonly certificate: string;
  readonly certificateFile: string;
  private readonly server = createServer();
  private readonly sockets = new Set<Socket>();
  private readonly targets: string[];
  private address = "";

  static async start(
    site: ProxySite,
    lab: RequestListener,
    certificate: Certificate,
    options: ProxyOptions,
  ): Promise<HttpProxy> {
    const proxy = new HttpProxy(site.endpoint, lab, certificate, options);
    proxy.address = await site.listen(proxy.server);
    return proxy;
  }

  private constructor(
    endpoint: string,
    lab: RequestListener,
    { file, cert, key }: Certificate,
    private readonly options: ProxyOptions,
  ) {
    this.secureEndpoint = endpoint.replace("http:", "https:");
    this.certificate = cert;
    this.certificateFile = file;
    this.targets = [endpoint, this.secureEndpoint].map((url) => targetOf(new URL(url)));
    const [plain, secure] = [createServer(lab), createSecureServer({ cert, key }, lab)];

    this.server.on("connection", (socket) => {
      this.sockets.add(socket.on("close", () => this.sockets.delete(socket)));
    });
    this.server.on("request", (request, response) => {
      const url = URL.canParse(request.url!) ? new URL(request.url!) : undefined;
      const status = this.admit(request, url ? targetOf(url) : request.url!);
      if (status !== 200)
        return void response.writeHead(status, status === 407 ? { "proxy-authenticate": CHALLENGE } : {}).end();
      request.url = url!.pathname + url!.search;
      delete request.headers["proxy-authorization"];
      delete request.headers["proxy-connection"];
      lab(request, response);
    });
    this.server.on("connect", (request, socket) => {
      // A client that goes away in the middle of a tunnel is no fault of the lab.
      socket.on("error", () => {});
      const status = this.admit(request, request.url!);
      const line = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n`;
      const challenge = status === 407 ? `Proxy-Authenticate: ${CHALLENGE}\r\n` : "";
      if (status !== 200) return void socket.end(`${line}${challenge}Content-Length: 0\r\nConnection: close\r\n\r\n`);
      socket.write(`${line}\r\n`);
      socket.once("data", (first: Buffer) => {
        socket.pause().unshift(first);
        if (first[0] === TLS_HANDSHAKE) secure.emit("connection", socket);
        else plain.emit("connection", socket.resume());
      });
    });
  }

  /** With the credentials, if there are any. */
  get url(): string {
    const { credentials } = this.options;
    const user = credentials && [credentials.username, credentials.password].map(encodeURIComponent).join(":");
    return `http://${user ? `${user}@` : ""}${this.address}`;
  }

  get env(): Record<string, string> {
    return { HTTP_PROXY: this.url, HTTPS_PROXY: this.url };
  }

  /** Cuts every connection, and takes no more. */
  stop(): void {
    this.server.close().on("connection", (socket) => socket.destroy());
    for (const socket of this.sockets) socket.destroy();
  }

  /** Records a request, and returns the status that it gets. */
  private admit(request: IncomingMessage, target: string): number {
    const allowed = this.targets.includes(target) ? "passed" : "forbidden";
    const outcome = this.isAuthenticated(request) ? allowed : "unauthenticated";
    this.requests.push({ method: request.method!, target, from: request.socket.remoteAddress ?? "", outcome });
    return STATUSES[outcome];
  }

  private isAuthenticated({ headers }: IncomingMessage): boolean {
    if (!this.options.credentials) return true;
    const { username, password } = this.options.credentials;
    return headers["proxy-authorization"] === `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  }
}
