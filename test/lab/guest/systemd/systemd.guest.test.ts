import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { useSystemd } from ".";
import { startGuestLab, type Guest, type Guests } from "..";
import type { Lab, Network } from "../..";
import { run, tryRun } from "../shell";

// The guests with systemd themselves, without the agent.

let lab: Lab;
let guests: Guests;
let network: Network;

beforeAll(async () => {
  ({ lab, guests } = await startGuestLab({ sharedProvider: false, timing: { shutdown: 0 } }));
  await useSystemd(guests);
  network = await lab.network();
});
afterAll(() => lab?.stop());

const USER_DATA = `#!/bin/bash
systemd-run --quiet --unit web -p ExecStopPost='touch /stopped' python3 -m http.server 8080
echo booted
`;

async function launch(): Promise<Guest> {
  const { instancesSet } = await lab.call("ec2", "RunInstances", {
    ImageId: network.images[0],
    InstanceType: "t3.small",
    MinCount: 1,
    MaxCount: 1,
    SubnetId: network.privateSubnetIds[0],
    UserData: Buffer.from(USER_DATA).toString("base64"),
  });
  const { instanceId } = instancesSet[0];
  await lab.waitFor("the launch", () => lab.world.instances.get(instanceId)?.state === "running");
  await guests.get(instanceId).waitForConsole(/booted/);
  return guests.get(instanceId);
}

const addressOf = (guest: Guest) => guest.machine.interfaces()[0].privateIps[0];
const cgroupsOf = (guest: Guest) => run("find", "/sys/fs/cgroup", "-ignore_readdir_race", "-name", `*${guest.id}*`);

test("a guest gets its address by DHCP, hangs and resumes, and stops its units before a reboot", async () => {
  const guest = await launch();
  await guests.client.waitForReply(addressOf(guest), 8080);
  expect(await guest.run("systemctl is-system-running --wait")).toBe("running");
  // amazon-ec2-net-utils has the lease dropped at the end of the boot, and does not wait for the next.
  expect(await lab.waitFor("a route", () => guest.run("ip route show default"))).toMatch(/dev ens5 proto dhcp/);

  const resume = guest.hang();
  await lab.waitFor("silence", async () => !(await guests.client.get(addressOf(guest), 8080, "/", 500)));
  resume();
  await guests.client.waitForReply(addressOf(guest), 8080);

  await guest.reboot();
  await lab.waitFor("the boot", async () => (await guest.tryRun("systemctl is-system-running")).code === 0);
  expect(await guest.run("ls /stopped")).toBe("/stopped");
  expect(guest.console.match(/booted/g)).toHaveLength(1);
});

test("a guest that loses its power does not live to see its links go", async () => {
  const guest = await launch();
  const watch = "echo watching; while [[ -e /sys/class/net/ens5 ]]; do :; done; echo link gone";
  await guest.run(
    `systemd-run --quiet --property StandardOutput=tty --property TTYPath=/dev/console bash -c '${watch}'`,
  );
  await guest.waitForConsole(/watching/);
  await guest.powerOff();
  expect(guest.console).not.toContain("link gone");
});

test("a guest that loses its power, even a hung one, leaves no cgroup and no DHCP server", async () => {
  const guest = await launch();
  const { mac } = guest.machine.interfaces()[0];
  const hasDhcpServer = async () => (await tryRun(["pgrep", "--full", `dhcp-host=${mac}`])).code === 0;
  expect(await cgroupsOf(guest)).not.toBe("");
  expect(await hasDhcpServer()).toBe(true);

  guest.hang();
  await guest.powerOff();

  expect(await cgroupsOf(guest)).toBe("");
  await lab.waitFor("the DHCP server to end", async () => !(await hasDhcpServer()));
});
