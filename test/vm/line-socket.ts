import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** One of QEMU's sockets, on which each request is a line and so is its answer. */
export class LineSocket {
  private readonly lines: string[] = [];

  private constructor(private readonly socket: Socket) {
    createInterface(socket)
      .on("line", (line) => this.lines.push(line))
      .on("error", () => {});
  }

  /** Waits for QEMU to create the socket. */
  static async open(path: string): Promise<LineSocket> {
    for (let attempt = 0; attempt < 600; attempt++, await sleep(100)) {
      const socket = connect(path);
      if (await once(socket, "connect").catch(() => false)) return new LineSocket(socket);
    }
    throw new Error(`QEMU did not open ${path}`);
  }

  /** Sends a line, and resolves to the first line that holds the marker. */
  async ask(request: string, marker: string, timeoutMs = 300_000): Promise<string> {
    this.socket.write(`${request}\n`);
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline && !this.socket.closed; await sleep(20)) {
      const index = this.lines.findIndex((line) => line.includes(marker));
      if (index >= 0) return this.lines.splice(index, 1)[0];
    }
    throw new Error(`No answer to: ${request}`);
  }
}
