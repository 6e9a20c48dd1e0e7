import { expect, test } from "@jest/globals";
import { Server, service } from "./server";

const server = Server.forFile({
  ...service(),
  healthCheck: { command: "! cat /run/complaint 2>/dev/null" },
  interfaces: { main: {}, "back-end": {} },
  volumes: { data: { sizeGib: 1, mountPoint: "/var/lib/data" }, raw: { sizeGib: 1 } },
});
const status = () => server.guest.tryRun("attach-eni status");

test("attach-eni status shows a server that is up, with its links and mounts", async () => {
  await server.guest.waitForConsole(/state=ready/);
  const { code, output } = await status();

  expect(output).toMatch(/^Server +a of test\nAgent +version \d+, running\nState +ready \(\d+ s ago\)\nStep +watch /);
  for (const name of ["main", "back-end"]) {
    const { id, privateIps } = server.eni(name);
    expect(output).toMatch(new RegExp(`^Interface +${name} \\(${id}\\): ens\\d.* ${privateIps[0]}/`, "m"));
  }
  expect(output).toMatch(/^Volume +data \(vol-\w+\): \/dev\/nvme\dn1 +\/var\/lib\/data +\d+%$/m);
  expect(output).toMatch(/^Volume +raw \(vol-\w+\): \/dev\/nvme\dn1, not mounted$/m);
  expect(code).toBe(0);
});

test("it exits with 1, and shows the check's own words, while the service is down", async () => {
  await server.after(() => server.guest.run("echo no database >/run/complaint"), /state=unhealthy/);
  const { code, output } = await status();
  await server.after(() => server.guest.run("rm /run/complaint"), /state=ready/);

  expect([code, output]).toEqual([
    1,
    expect.stringMatching(/^State +unhealthy [^]*^Check +the health check fails: no database$/m),
  ]);
});

test("it says so if the agent is not running, and a bare attach-eni changes nothing", async () => {
  await server.guest.run("systemctl stop attach-eni");

  expect(await status()).toMatchObject({ code: 1, output: expect.stringContaining("not running") });
  expect(await server.guest.tryRun("attach-eni")).toMatchObject({ code: 2, output: expect.stringContaining("Usage") });
  await server.guest.run("test -e /var/lib/berth/prepared");
});
