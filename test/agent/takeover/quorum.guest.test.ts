import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import type { Span } from "../../lab";
import { Rig } from "./rig";
import type { Server } from "./server";
import { DATA, PORT, SERVICE } from "./specs";

// Three servers of a service that works only while it can reach a majority of them.

const HAS_MAJORITY = `test -e ${DATA}/majority`;
const START = `
eval "\${LAB_START:-}"
serve ${PORT} ${DATA}
rm -f ${DATA}/majority
cat >/run/member <<'END'
while [ -e /run/member ]; do
  . /etc/berth/environment
  votes=$(for peer in $BERTH_PEERS; do curl -sm 1 "http://\${peer#*=}:${PORT}" && echo; done | wc -l)
  if [ "$votes" -ge 2 ]; then printf yes >${DATA}/majority; else rm -f ${DATA}/majority; fi
  sleep 1
done
END
setsid bash /run/member </dev/null &>/dev/null &
`;

let rig: Rig;
let servers: Server[];

beforeAll(async () => {
  rig = await Rig.start();
  await rig.deploy({
    ...SERVICE,
    name: "cluster",
    servers: ["a", "b", "c"],
    volumes: { data: { sizeGib: 1, mountPoint: DATA } },
    targets: { web: { port: PORT } },
    start: START,
    stop: "rm -f /run/member; serve stop\n",
    readyCheck: { command: `eval "\${LAB_READY:-}"\n${HAS_MAJORITY}\n` },
    rollout: { ...SERVICE.rollout, healthTimeoutSeconds: 40 },
  });
  servers = ["a", "b", "c"].map((name) => rig.server("cluster", name));
});
afterAll(() => rig?.lab.stop());
afterEach(async () => {
  rig.liftFaults();
  expect(rig.promises.collect()).toEqual([]);
  expect(await rig.permissions.refused()).toEqual([]);
});

async function everyMemberWorks(): Promise<string[]> {
  const guests = await Promise.all(servers.map((server) => server.inService()));
  for (const { addresses } of servers) await rig.guests.client.waitForReply(addresses[0]!, PORT, { path: "/majority" });
  return guests.map(({ id }) => id);
}

const seqOf = (span: Span, action: string, caller: string): number =>
  span.writes.find((call) => call.action === action && call.caller === caller)!.seq;

test("comes up from nothing, although the first server has no majority until the second is created", async () => {
  const [first, second] = await everyMemberWorks();
  const entered = rig.lab.events.find(({ id, state }) => id === first && state === "InService")!;

  expect(entered.seq).toBeLessThan(rig.lab.events.find(({ id }) => id === second)!.seq);
});

test("comes up again after all three instances are lost", async () => {
  const lost = await everyMemberWorks();
  await rig.lab.call("ec2", "TerminateInstances", { InstanceId: lost });
  await rig.lab.waitFor("Auto Scaling to notice", () =>
    servers.every(({ serving }) => !lost.includes(serving?.id ?? "")),
  );

  expect((await everyMemberWorks()).filter((id) => lost.includes(id))).toEqual([]);
});

test("two servers that are replaced at once take turns", async () => {
  await everyMemberWorks();
  const span = rig.lab.mark();
  const successors = await Promise.all(servers.slice(0, 2).map((server) => server.replace()));
  const [first, second] = successors
    .map(({ id }) => ({
      fenced: seqOf(span, "SetDesiredCapacity", id),
      entered: seqOf(span, "CompleteLifecycleAction", id),
    }))
    .sort((a, b) => a.fenced - b.fenced);

  expect(first!.entered).toBeLessThan(second!.fenced);
});

test("a server that serves is not replaced while a peer is down, and the one that is down may be", async () => {
  const [a, , c] = servers as [Server, Server, Server];
  const old = await a.reset();
  await c.clear(await c.inService());
  const AutoScalingGroupName = c.groups[0]!.name;
  await rig.lab.call("autoscaling", "SetDesiredCapacity", { AutoScalingGroupName, DesiredCapacity: 0 });
  const successor = await a.launch();
  await successor.waitForConsole(/rollout.maxUnavailable: down or being replaced: c\n/);
  expect(a.serving).toBe(old);

  await c.replace();
  await a.inService(successor);
});

test("no server is taken down beside a member that has not joined, unless a roll says to ignore that", async () => {
  const [a, b, c] = servers as [Server, Server, Server];
  await Promise.all([a.reset(), b.reset(), c.clear()]);
  await c.reported(await c.replace({ environment: { LAB_READY: "exit 1" } }), "healthy");
  const old = a.serving;
  const successor = await a.launch();
  await successor.waitForConsole(/waiting for readyCheck: it fails on c\n/);
  expect(a.serving).toBe(old);

  const Value = String(Math.round(Date.now() / 1000) + 600);
  const tag = { ResourceId: c.groups[0]!.name, ResourceType: "auto-scaling-group", Key: "berth:state:ignore-ready" };
  await rig.lab.call("autoscaling", "CreateOrUpdateTags", { Tags: [{ ...tag, Value, PropagateAtLaunch: false }] });
  await a.inService(successor);
  await c.clear();
  await c.replace();
});

test("a peer that goes down during the drain gives the predecessor its clients back", async () => {
  const [a, b, c] = servers as [Server, Server, Server];
  const [old, , peer] = await Promise.all([a.reset(), b.reset(), c.reset()]);
  const span = rig.lab.mark();
  const sicken = async () => {
    await peer!.run("touch /run/sick");
    await c.reported(peer!, "unhealthy");
  };
  rig.inject({ kind: "hold", action: "DeregisterTargets", times: 1, until: sicken });
  const successor = await a.launch();
  await successor.waitForConsole(/step drain[^]*step decide/);

  const calls = span.writes.filter(({ caller, action }) => caller === successor.id && action !== "CreateOrUpdateTags");
  expect([...new Set(calls.map(({ action }) => action))]).toEqual(["DeregisterTargets", "RegisterTargets"]);
  expect(a.serving).toBe(old);
  await peer!.run("rm /run/sick");
  await a.inService(successor);
});

test("a server that reboots counts as down meanwhile, and is not replaced for a start that fails beside a sick peer", async () => {
  const [a, b, c] = servers as [Server, Server, Server];
  const [guest, , peer] = await Promise.all([a.reset(), b.reset(), c.reset()]);
  await peer!.run("touch /run/sick");
  await c.reported(peer!, "unhealthy");
  guest!.environment.LAB_START = "if mkdir /run/failed-once; then exit 1; fi";
  guest!.faults.bootDelay = Infinity;
  await guest!.reboot();
  await a.reported(guest!, "unhealthy");

  await guest!.boot();
  await guest!.waitForConsole(/the start script: it exited with 1[^]*in place/);
  await peer!.run("rm /run/sick");
  await a.reported(guest!, "ready");
  expect(await everyMemberWorks()).toContain(guest!.id);
});

test("would never come up if the majority were part of the health check", async () => {
  await Promise.all(servers.map((server) => server.clear()));
  const [a] = servers as [Server];

  expect(await a.abandoned(await a.launch({ environment: { LAB_HEALTH: HAS_MAJORITY } }))).toContain("step health");
});
