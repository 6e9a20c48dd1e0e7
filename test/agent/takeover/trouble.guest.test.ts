import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import { Rig } from "./rig";
import type { Server } from "./server";
import { DATA, STORE } from "./specs";

// Trouble that passes, or that is no reason to end a server. The timeouts and the watchdog's pace are the defaults.

const DEFAULT_PACE = { BERTH_WATCHDOG_SECONDS: "" };

let rig: Rig;
let store: Server;

beforeAll(async () => {
  rig = await Rig.start();
  const { rollout, ...atDefaults } = STORE;
  await rig.deploy(atDefaults);
  store = rig.server("store");
});
afterAll(() => rig?.lab.stop());
afterEach(() => expect(rig.promises.collect()).toEqual([]));

async function withNewPeer(act: () => Promise<unknown>): Promise<void> {
  const Tag = Object.entries({ ...store.enis[0]!.tags, "berth:server": "z", "berth:peer": "true" }).filter(([key]) =>
    /^berth:(group|deployment|server|peer)$/.test(key),
  );
  const { networkInterface } = await rig.lab.call("ec2", "CreateNetworkInterface", {
    SubnetId: rig.network.privateSubnetIds[0],
    TagSpecification: [{ ResourceType: "network-interface", Tag: Tag.map(([Key, Value]) => ({ Key, Value })) }],
  });

  await act().finally(() =>
    rig.lab.call("ec2", "DeleteNetworkInterface", { NetworkInterfaceId: networkInterface.networkInterfaceId }),
  );
}

test("a prepare script that fails once is run again, while the predecessor serves", async () => {
  await store.reset();
  const LAB_PREPARE = "if mkdir /run/failed-once; then echo the package lock is held; exit 1; fi";
  const successor = await store.replace({ environment: { ...DEFAULT_PACE, LAB_PREPARE } });

  expect(successor.console).toMatch(/the package lock is held\n.*prepare script exited with 1; trying again/);
});

test("a stop script of 50 s runs once and to its end before the instance is shut down", async () => {
  const LAB_STOP = "echo stop has begun; sleep 50; echo stop has ended";
  const old = await store.replace({ environment: { ...DEFAULT_PACE, LAB_STOP } });
  const span = rig.lab.mark();
  await store.replace({ environment: DEFAULT_PACE });

  expect(old.console.match(/stop has \w+/g)).toEqual(["stop has begun", "stop has ended"]);
  const hooks = span.writes.filter(({ params }) => params.LifecycleHookName === "berth-terminate");
  expect(hooks.filter(({ caller }) => caller !== old.id)).toEqual([]);
  expect(span.writes.filter(({ action }) => action === "DetachVolume")).toMatchObject([{ caller: old.id }]);
});

test("a full root disk costs a healthy server nothing, also when its peers change and its agent restarts", async () => {
  const guest = await store.replace({ environment: DEFAULT_PACE });
  await guest.waitForConsole(/state=healthy/);
  const environment = await guest.run("cat /etc/berth/environment");
  await guest.run(`for directory in /var/lib/berth /etc/berth; do
    cp -a $directory /run/copy && mount -t tmpfs -o size=256k tmpfs $directory && cp -a /run/copy/. $directory
    rm -r /run/copy
    head -c 1M /dev/zero >$directory/filler 2>/dev/null || true
  done
  mount -t tmpfs -o ro tmpfs /tmp`);

  await withNewPeer(async () => {
    const from = guest.console.length;
    await guest.killAgent();
    await guest.waitForConsole(/state=healthy[^]*could not write \/etc\/berth\/environment|FAILED/, { from });
    await guest.killAgent();
    await guest.waitForConsole(/(exited with 137[^]*state=healthy[^]*){2}|FAILED/, { from });
  });
  expect(guest.console).not.toContain("FAILED");
  expect(await guest.run("cat /etc/berth/environment")).toBe(environment);
  expect(await store.inService()).toBe(guest);
});

test("a root disk that turns read-only as the launch ends costs the server nothing, nor does a restart of its agent", async () => {
  const LAB_HEALTH = `if [[ -e /run/berth/steady ]] && mkdir /run/read-only 2>/dev/null; then
    for directory in /var/lib/berth /etc/berth; do mount --bind -o ro $directory $directory; done
  fi`;
  const guest = await store.replace({ environment: { ...DEFAULT_PACE, LAB_HEALTH } });
  await guest.waitForConsole(/step watch|FAILED/);
  expect(guest.console).not.toContain("FAILED");
  await store.reported(guest, "ready");

  await withNewPeer(async () => {
    const from = guest.console.length;
    await guest.killAgent();
    await guest.waitForConsole(/step watch[^]*state=healthy|FAILED/, { from });
  });
  expect(guest.console).not.toContain("FAILED");
  expect(await guest.tryRun("touch /var/lib/berth/probe")).toMatchObject({ code: 1 });
  expect(await store.inService()).toBe(guest);
});

test("an umount that hangs does not keep a server that has lost its volume from being replaced", async () => {
  const guest = await store.replace({ environment: DEFAULT_PACE });
  await guest.waitForConsole(/step watch/);
  // As on a disk that has stopped answering: the mount is not the volume's, and no signal short of KILL ends umount.
  await guest.run(`printf '#!/bin/bash\\ntrap "" TERM\\nsleep 1000' >/opt/lab/umount; chmod +x /opt/lab/umount
    kill -STOP $(</run/agent.pid)
    serve stop; /usr/bin/umount ${DATA}; mount -t tmpfs tmpfs ${DATA}
    kill -CONT $(</run/agent.pid)`);

  await guest.waitForConsole(/could not unmount \/var\/lib\/data[^]*FAILED at step replace/);
  await rig.lab.waitFor("the verdict", () => !store.memberOf(guest)?.healthy);
});
