import { expect, test } from "@jest/globals";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { PROGRAMS } from "../../src/agent";
import { scratch } from "../support";

// The agent's `answer_pings` on a connection over loopback. Its word to AWS is a line on standard error.

const SCRIPT = '. ./agent; STATE_DIR=.; say_alive() { echo "alive in $ASG" >&2; }; answer_pings';

async function connection(): Promise<{ spare: Socket; holder: Socket }> {
  const server = createServer({ pauseOnConnect: true }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const spare = connect((server.address() as AddressInfo).port, "127.0.0.1");
  const [[holder]] = await Promise.all([once(server, "connection"), once(spare, "connect")]);
  server.close();
  return { spare, holder };
}

/** Resolves to what goes to the journal. */
function answerPings(holder: Socket): Promise<string> {
  const cwd = scratch({ agent: PROGRAMS.full.sent, asg: "g-a", environment: "" });
  const { stderr } = spawn("bash", ["--norc", "-c", SCRIPT], { cwd, stdio: [holder, holder, "pipe"], timeout: 30_000 });
  holder.destroy();
  return text(stderr!);
}

test("a spare that hangs up before it is answered is no error, and is told by way of AWS", async () => {
  const { spare, holder } = await connection();
  // A first answer is still accepted, and brings the reset that fails a later one.
  spare.end("\n".repeat(1000), () => spare.destroy());
  await once(spare, "close");

  expect(await answerPings(holder)).toBe("alive in g-a\n");
});

test("nor is one that resets the connection between two pings", async () => {
  const { spare, holder } = await connection();
  spare.write("\n");
  const journal = answerPings(holder);
  expect(String(await once(spare, "data"))).toMatch(/^\d{10}\n$/);
  spare.resetAndDestroy();

  expect(await journal).toBe("alive in g-a\n");
});
