import { expect, jest, test } from "@jest/globals";
import { Server, service } from "./server";

// On an overloaded machine the agent has been seen to die of the signal before its handler did anything. The cause is
// not known, and docs/on-the-server.md states the limit. A broken handler fails every try.
jest.retryTimes(2, { logErrorsBeforeRetry: true });

const server = Server.forFile({
  volumes: { data: { sizeGib: 1, mountPoint: "/srv/data" } },
  ...service("/srv/data"),
  stop: "serve stop\nsleep 1",
});

test("a shutdown is seen through, though the stop script outlasts the watchdog's pause", async () => {
  const guest = await server.boot();
  for (let round = 0; round < 3; round++) {
    expect(await server.after(() => guest.reboot(), /step watch/)).toMatch(/step stop\n.*attach-eni exited with 0/);
  }
});
