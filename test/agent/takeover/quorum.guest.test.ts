import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import type { Span } from "../../lab";
import { Rig } from "./rig";
import type { Server } from "./server";
import { DATA, PORT, SERVICE } from "./specs";

// Three servers of a service that works only while it can reach a majority of them.

const HAS_MAJORITY = `test -e ${DATA}/majority`;
const START = `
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
    start: START,
    stop: "rm /run/member; serve stop\n",
    readyCheck: { command: HAS_MAJORITY },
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

test("would never come up if the majority were part of the health check", async () => {
  await Promise.all(servers.map((server) => server.clear()));
  const [a] = servers as [Server];

  expect(await a.abandoned(await a.launch({ environment: { LAB_HEALTH: HAS_MAJORITY } }))).toContain("step health");
});
