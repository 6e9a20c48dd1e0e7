import { expect, test } from "@jest/globals";
import { Server, service } from "./server";

const server = Server.forFile({
  volumes: { data: { sizeGib: 1, mountPoint: "/srv/data" } },
  ...service("/srv/data"),
  // It outlasts the watchdog's pause, and notes whether the volume is still there at its end.
  stop: "echo begun >>/etc/stops\nserve stop\nsleep 1\nmountpoint -q /srv/data\necho ended >>/etc/stops",
  healthCheck: { command: "[[ ! -e /run/sick ]]" },
  rollout: { healthTimeoutSeconds: 3 },
});

const ONCE = "begun\nended";

async function stopsAtReboot(): Promise<string> {
  await server.after(() => server.guest.reboot(), /step watch/);
  return server.guest.run("cat /etc/stops && rm /etc/stops");
}

test("each shutdown runs the stop script once, to its end, before the volume is unmounted", async () => {
  await server.boot();
  for (let round = 0; round < 3; round++) expect(await stopsAtReboot()).toBe(ONCE);
});

test("so does one while the agent is paused", async () => {
  const guest = await server.boot();
  await guest.run("systemctl stop attach-eni; [[ ! -e /etc/stops ]]");
  expect(await stopsAtReboot()).toBe(ONCE);
});

test("so does one while a mount hides the agent's file", async () => {
  const guest = await server.boot();
  await guest.run("mount -t tmpfs tmpfs /usr/local/sbin");
  expect(await stopsAtReboot()).toBe(ONCE);
});

test("so does one that finds the agent only just started", async () => {
  const guest = await server.boot();
  // Holds the new agent before its first line, where it can have set no trap.
  await guest.run(`sed -i '1a if mkdir /etc/held 2>/dev/null; then sleep 100; fi' /usr/local/sbin/attach-eni`);
  await guest.killAgent();
  await server.until("[[ -e /etc/held ]]");
  expect(await stopsAtReboot()).toBe(ONCE);
});

test.each([
  ["lives", async () => {}],
  ["has been killed", () => server.guest.killAgent()],
])(
  "a stop script that the agent began is seen through and not run again, where that agent %s",
  async (_, meanwhile) => {
    const guest = await server.boot();
    await guest.run("touch /run/sick; timeout 60 sh -c 'until [ -e /etc/stops ]; do sleep 0.02; done'");
    await meanwhile();
    expect(await stopsAtReboot()).toBe(ONCE);
  },
);
