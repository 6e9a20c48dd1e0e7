import { afterAll, expect, test } from "@jest/globals";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Server } from "./server";

/** Text that means something to HCL, JSON, Handlebars, MIME or a shell. */
const AWKWARD = [
  '${var.name} $${x} %{ if true } %%{y} {{name}} $(touch /ran) `touch /ran` \\n \\ "double"',
  "it's 'quoted'",
  "EOF",
  "EOT",
  "--MIMEBOUNDARY",
  "  # an indented comment\t ",
  "",
  "é 日本語 🚢 a\rb",
].join("\n");

const VALUES = {
  AWKWARD,
  EMPTY: "",
  TRAILING: "line\n\n",
  SHARED: "group",
  STEP: "mine",
  STATE_DIR: "mine",
  PROTOCOL: "mine",
  INTERFACES: "mine",
  A: "mine",
};
const record = (name: string) => `echo ${name} >>/etc/order\n[[ ! -e /etc/fail-${name} ]] || exit 3\n`;
const PREPARE = `#!/bin/bash\n${record("prepare")}. /etc/prepare-hook 2>/dev/null\nexit 0\n${AWKWARD}`;
const START = `env -0 >/etc/start-environment\nserve 8080 /srv/data\n${record("start")}[[ ! -e /etc/fail-early ]]\ntrue\n`;
const STOP = `#!/usr/bin/env node
require("fs").appendFileSync("/etc/order", require("fs").existsSync("/srv/data/lost+found") ? "stop\\n" : "late\\n");
require("child_process").execSync("serve stop");
`;

const folder = mkdtempSync(join(tmpdir(), "berth-scripts-"));
afterAll(() => rmSync(folder, { recursive: true }));

const server = Server.forFile(
  () => {
    // As Notepad saves it.
    writeFileSync(join(folder, "stop.js"), `\uFEFF${STOP.replaceAll("\n", "\r\n")}`);
    return {
      servers: ["a", "b"],
      peers: true,
      volumes: { data: { sizeGib: 1, mountPoint: "/srv/data" } },
      environment: VALUES,
      cloudConfig: "#cloud-config\ntimezone: UTC\n",
      prepare: PREPARE,
      start: START.replaceAll("\n", "\r\n"),
      stop: { file: join(folder, "stop.js") },
      healthCheck: { command: "[[ ! -e /etc/fail-health ]] || { echo the disk; echo is on fire; exit 1; }" },
      readyCheck: { http: 8080, path: "/ready?a=1&b=2" },
      rollout: { healthTimeoutSeconds: 5 },
    };
  },
  { server_environment: { a: { SHARED: "server", FROM_TERRAFORM: AWKWARD } } },
);

const fileOf = async (path: string) => Buffer.from(await server.guest.run(`base64 ${path}`), "base64").toString();
const order = async () => (await fileOf("/etc/order")).trim().split("\n");
const healthy = async (image?: string) => (await server.launch({ image })).waitForConsole(/state=(healthy|ready)/);

test("scripts arrive byte for byte, but for the line ends of Windows", async () => {
  await healthy();
  expect(await fileOf("/var/lib/berth/prepare")).toBe(PREPARE);
  expect(await fileOf("/var/lib/berth/start")).toBe(START);
  expect(await fileOf("/var/lib/berth/stop")).toBe(STOP);
});

test("a script's environment holds the user's values byte for byte, and the server's identity", async () => {
  await healthy();
  const pairs = (await fileOf("/etc/start-environment")).split("\0").map((pair) => pair.split(/=(.*)/s));
  const [a, b] = ["a", "b"].map((name) => server.lab.interfaces({ "berth:server": name })[0]!.privateIps[0]);
  expect(Object.fromEntries(pairs)).toMatchObject({
    ...VALUES,
    SHARED: "server",
    FROM_TERRAFORM: AWKWARD,
    BERTH_GROUP: "test",
    BERTH_SERVER: "a",
    BERTH_ADDRESS: a,
    BERTH_MAIN_ADDRESS: a,
    BERTH_MAIN_LINK: "ens5",
    BERTH_DATA_DEVICE: "/dev/nvme1n1",
    BERTH_PEERS: `a=${a} b=${b}`,
  });
  expect(await server.guest.run("ls /ran 2>/dev/null || echo nothing ran")).toBe("nothing ran");
});

test("prepare runs once for an instance, start once for a boot, and stop while the volume is mounted", async () => {
  await healthy();
  await server.after(() => server.guest.reboot(), /state=(healthy|ready)/);
  expect(await order()).toEqual(["prepare", "start", "stop", "start"]);
});

test("an HTTP check fails on an error status, and passes once the path is served", async () => {
  await healthy();
  await server.guests.client.waitForReply(server.eni("main").privateIps[0]!, 8080);
  await server.guest.run("sleep 1");
  expect(server.guest.console).not.toContain("state=ready");
  await server.after(() => server.guest.run("touch '/srv/data/ready?a=1&b=2'"), /state=ready/);
});

test.each([
  ["prepare", "prepare: the prepare script: it exited with 3", ["prepare"]],
  ["start", "start: the start script: it exited with 3", ["prepare", "start", "stop"]],
  ["early", "start: the start script: it exited with 1", ["prepare", "start", "stop"]],
  ["health", "health: the health check: it did not pass in 5 s (the disk is on fire)", ["prepare", "start", "stop"]],
])("a failure (%s) is named on the console, undone, and tried again", async (fault, message, steps) => {
  const guest = await server.launch({ image: `touch /etc/fail-${fault}` });
  await guest.waitForConsole(/attach-eni exited with 1/);
  expect(guest.console).toContain(`FAILED at step ${message}`);
  expect(guest.console).not.toMatch(/state=(healthy|ready)/);
  expect((await order()).slice(0, steps.length)).toEqual(steps);
  await server.after(() => guest.run("rm /etc/fail-*"), /state=(healthy|ready)/);
});

test("a check that was configured and has gone missing fails", async () => {
  await healthy();
  expect(await server.after(() => server.guest.run("rm /var/lib/berth/health-check"), /state=failed/)).toContain(
    "its health check keeps failing",
  );
});

test("so does a start script", async () => {
  const guest = await server.launch({ image: "echo 'rm -f /var/lib/berth/start' >/etc/prepare-hook" });
  await guest.waitForConsole(/state=(failed|healthy|ready)/);
  expect(guest.console).toMatch(
    /berth\/start is missing[^]*FAILED at step start: the start script: it exited with 127/,
  );
});

test("a script that a killed agent left running ends before it is run again", async () => {
  const hook = "until [[ -e /etc/go ]]; do sleep 0.1; done; echo prepared >>/etc/order";
  const guest = await server.launch({ image: `echo '${hook}' >/etc/prepare-hook` });
  await server.until("grep -q prepare /etc/order");
  await server.after(() => guest.killAgent(), /step prepare/);
  await server.after(() => guest.run("sleep 0.5; touch /etc/go"), /state=(healthy|ready)/);
  expect(await order()).toEqual(["prepare", "prepared", "prepare", "prepared", "start"]);
});
