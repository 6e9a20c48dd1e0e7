import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { RequestOptions } from "node:https";
import type { Server as Listener } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { NetworkInterface } from "../world";
import { Queue, run, SYSTEM_PATH } from "./shell";

/** The router's own addresses. The metadata service is link-local, as on AWS, but never at the real address. */
export const ADDRESSES = {
  metadata: "169.254.77.1",
  api: "198.18.0.1",
  proxy: "198.18.0.2",
  echo: "198.51.100.1",
  client: "203.0.113.10",
  client6: "2001:db8:ffff::10",
};

/** A tmpfs that exists only in the VPC's mount namespace. */
export const SCRATCH = "/run/berth-lab";

export interface Reply {
  status: number;
  body: string;
  /** When it arrived, as in `Date.now()`. */
  at: number;
}

interface Port {
  link: string;
  eni: () => NetworkInterface;
  applied: string;
}

const SET_UP = `
  mount -t tmpfs tmpfs /run
  mkdir ${SCRATCH}
  ip link set lo up
  for address in ${Object.values(ADDRESSES).join(" ")}; do ip address add $address dev lo; done
  cd /proc/sys/net
  echo 1 | tee ipv4/ip_forward ipv6/conf/all/forwarding ipv4/conf/default/proxy_arp
  echo 0 | tee ipv4/conf/{all,default}/rp_filter ipv6/conf/default/accept_dad
  exec "$@"`;

/**
 * The network between guests: a router with one port for each attached ENI, in namespaces of its own.
 * It routes rather than bridges because reverse-path filtering on a port is then exactly AWS's source check.
 */
export class Vpc {
  private readonly ports = new Map<string, Port>();
  private readonly pending = new Map<number, (result: unknown, handle: unknown) => void>();
  private readonly listeners: Listener[] = [];
  private readonly changes = new Queue();
  private serial = 100;

  private constructor(private readonly child: ChildProcess) {
    child.on("message", ({ id, result }: { id: number; result: unknown }, handle) => {
      this.pending.get(id)?.(result, handle);
      this.pending.delete(id);
    });
    child.on("exit", () => this.pending.forEach((resolve) => resolve(undefined, undefined)));
  }

  static async create(): Promise<Vpc> {
    const program = [process.execPath, join(__dirname, "vpc-process.cjs")];
    const child = spawn("unshare", ["--net", "--mount", "bash", "-ec", SET_UP, "vpc", ...program], {
      cwd: tmpdir(),
      env: { PATH: SYSTEM_PATH },
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const [first] = await Promise.race([once(child, "message"), once(child, "exit")]);
    if (!first?.ready) throw new Error("Cannot make namespaces for guests. They need root, util-linux and iproute2.");
    return new Vpc(child);
  }

  /** What to put before a command to run it on the router. */
  get enter(): string[] {
    return ["nsenter", "--target", String(this.child.pid), "--net", "--mount"];
  }

  run(script: string): Promise<string> {
    return run(...this.enter, "bash", "-ec", script);
  }

  /** Answers a port of one of the router's addresses from this process. */
  serve(host: string, handler: RequestListener, port = 80): Promise<void> {
    return this.listen(createServer(handler), host, port);
  }

  /** Hands the connections to a port of one of the router's addresses to a server of this process. */
  async listen(server: Server, host: string, port: number): Promise<void> {
    const { handle } = await this.ask("listen", { host, port });
    (handle as Listener).on("connection", (socket) => {
      // A connection whose link has vanished never closes, and must not keep this process alive.
      server.emit("connection", socket.unref());
    });
    this.listeners.push(handle as Listener);
  }

  /** With `ca` among the options, the request goes over TLS. */
  async get(options: RequestOptions & { body?: string }, timeoutMs: number): Promise<Reply | undefined> {
    return (await this.ask("get", { options, timeoutMs })).result as Reply | undefined;
  }

  /** Whether a TCP connection from the client's address is accepted. */
  async accepts(host: string, port: number): Promise<boolean> {
    return (await this.ask("connect", { host, port, localAddress: ADDRESSES.client })).result === true;
  }

  /** The attached ENI that has an address. */
  interfaceAt(address: string | undefined): NetworkInterface | undefined {
    return [...this.ports.values()].map((port) => port.eni()).find((eni) => eni.privateIps.includes(address ?? ""));
  }

  /** Makes an ENI's link, down and bare, in the network namespace of a process. Resolves to its index there. */
  plug(eni: () => NetworkInterface, pid: number, name: string): Promise<number> {
    const index = this.serial++;
    return this.connect(
      eni,
      portOf(index),
      `ip link add ${portOf(index)} index ${index + 1e6} mtu 9001 type veth \
        peer name ${name} index ${index} address ${eni().mac} mtu 1500 netns ${pid}`,
    ).then(() => index);
  }

  /** Runs the command that creates a link, and makes that link the port of an ENI. */
  connect(eni: () => NetworkInterface, link: string, create: string): Promise<void> {
    return this.changes.add(async () => {
      const port = { link, eni, applied: portSettings(link, eni()) };
      await this.run(`${create}
        ip link set ${link} up
        ip address add fe80:ec2::1/64 dev ${link}
        echo 0 >/proc/sys/net/ipv4/neigh/${link}/proxy_delay
        ${port.applied}`);
      this.ports.set(eni().id, port);
    });
  }

  unplug(eniId: string): Promise<void> {
    return this.changes.add(async () => {
      const port = this.ports.get(eniId);
      this.ports.delete(eniId);
      // The link dies with the guest's namespace, if that goes first.
      if (port) await this.run(`ip link delete ${port.link} || ! ip link show ${port.link}`);
    });
  }

  /** Follows what the API changes on an attached ENI without telling the hypervisor: addresses and the source check. */
  refresh(): Promise<void> {
    return this.changes.add(async () => {
      for (const port of this.ports.values()) {
        const settings = portSettings(port.link, port.eni());
        if (settings !== port.applied) await this.run((port.applied = settings));
      }
    });
  }

  async close(): Promise<void> {
    await this.changes.add(async () => this.ports.clear());
    for (const listener of this.listeners) listener.close();
    if (!this.child.connected) return;
    const exit = once(this.child, "exit");
    this.child.kill("SIGKILL");
    await exit;
  }

  private ask(operation: string, input: object): Promise<{ result: unknown; handle?: unknown }> {
    const id = this.serial++;
    return new Promise((resolve) => {
      this.pending.set(id, (result, handle) => resolve({ result, handle }));
      this.child.send({ id, operation, ...input }, (error) => error && resolve({ result: undefined }));
    });
  }
}

/** The router's end of the link that has this index in its guest. */
export const portOf = (index: number): string => `eni${index}`;

export function gatewayOf(eni: NetworkInterface): string {
  return eni.subnetCidr.replace(/(\d+)\/\d+$/, (_, last) => String(Number(last) + 1));
}

function portSettings(link: string, eni: NetworkInterface): string {
  const routes = [...eni.privateIps, ...eni.ipv6s].flatMap((address) => [
    `route replace ${address} dev ${link}`,
    `neighbour replace ${address} lladdr ${eni.mac} dev ${link}`,
  ]);
  return `echo ${Number(eni.sourceDestCheck)} >/proc/sys/net/ipv4/conf/${link}/rp_filter
    ip -batch - <<<'${[`address replace ${gatewayOf(eni)} dev lo`, ...routes].join("\n")}'`;
}
