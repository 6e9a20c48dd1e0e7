import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { Rig } from "../agent/takeover/rig";
import type { Server } from "../agent/takeover/server";
import { DATA, PORT, SERVICE } from "../agent/takeover/specs";
import type { LabEvent, Span } from "../lab";
import type { Guest } from "../lab/guest";
import { PROFILES } from "../lab/timing";
import { variants } from "../support/thorough";
import { balance } from "./balancer";

// Handovers at AWS's pace and Berth's defaults, side by side. They judge the order of events; bench/roll.ts has the times.

const PATIENCE = 900_000;
const DEFAULTS = { ...SERVICE, instanceType: "m5.xlarge", readyCheck: undefined, drainSeconds: 300, rollout: {} };
const VOLUME = { data: { sizeGib: 1, mountPoint: DATA } };
const TARGET = { targets: { web: { port: PORT } } };

const GROUPS = {
  links: { interfaces: { one: {}, two: {}, three: {} } },
  four: {
    interfaces: { one: {}, two: {} },
    egressInterface: "one",
    volumes: { ...VOLUME, logs: { sizeGib: 1, mountPoint: "/var/lib/logs" } },
  },
  pair: { ...TARGET, servers: ["a", "b"], volumes: VOLUME },
  impatient: { ...TARGET, volumes: VOLUME, drainSeconds: 5 },
  late: { ...TARGET, servers: ["a", "b"] },
  reverted: {},
} satisfies Record<string, Partial<Spec>>;

let rig: Rig;

beforeAll(async () => {
  rig = await Rig.start({ quirks: PROFILES.aws.quirks });
  rig.watchdogSeconds = "";
  const targetGroups: Record<string, object> = {
    pair: { drainSeconds: 10 },
    impatient: { drainSeconds: 300, protocol: "TCP" },
  };
  await rig.deploy(
    ...Object.entries(GROUPS).map(([name, own]) => ({
      call: name,
      spec: { ...DEFAULTS, name, ...own },
      targetGroup: targetGroups[name],
    })),
  );
  await rig.lab.waitFor("the targets", () => rig.lab.world.targets.every(({ state }) => state === "healthy"));
  Object.assign(rig.lab.timing, PROFILES.aws.timing);
}, PATIENCE);
afterAll(() => rig?.lab.stop());

const eventsOf = (span: Span, ids: string[], state: string): LabEvent[] =>
  span.events.filter((event) => ids.includes(event.id) && event.state === state);
const partsOf = ({ enis, volumes }: Server): string[] => [...enis, ...volumes].map(({ id }) => id);
const targetOf = ({ addresses }: Server) => rig.lab.world.targets.find(({ id }) => addresses.includes(id));
const endOf = ({ machine }: Guest) => rig.lab.waitFor("a shutdown", () => machine.instance.state !== "running");
const replace = async (server: Server) => server.inService(await server.launch(), PATIENCE);

test.concurrent.each(variants(["four"], ["links"]))(
  "the devices of %s move together, ahead of the termination",
  async (name) => {
    const server = rig.server(name);
    const [old, span] = [await server.inService(), rig.lab.mark()];

    await replace(server);
    await endOf(old);

    const parts = partsOf(server);
    const moves = span.events.filter(({ id }) => parts.includes(id));
    const each = (state: string) => parts.map(() => state);
    expect(moves.map(({ state }) => state).filter((state) => state !== "attaching")).toEqual(
      ["detaching", "detached", "attached"].flatMap(each),
    );
    expect(eventsOf(span, parts, "attaching").at(-1)!.seq).toBeLessThan(eventsOf(span, parts, "attached")[0]!.seq);
    expect(eventsOf(span, parts, "detached").at(-1)!.seq).toBeLessThan(
      eventsOf(span, [old.id], "shutting-down")[0]!.seq,
    );
  },
);

test.concurrent("no request through a load balancer fails while two servers are replaced", async () => {
  const servers = ["a", "b"].map((name) => rig.server("pair", name));
  const stop = balance(rig, targetOf(servers[0]!)!.groupArn);

  await Promise.all(servers.map(replace));

  const { sent, failed } = await stop();
  expect(failed).toEqual([]);
  expect(sent).toBeGreaterThan(1000);
});

test.concurrent(
  "a drain is waited for once, and a Network Load Balancer registers while the devices move",
  async () => {
    const server = rig.server("impatient");
    const [old, span] = [await server.inService(), rig.lab.mark()];

    await replace(server);

    const callsOfOld = span.calls.filter(({ caller, service }) => caller === old.id && service !== "ec2");
    const waits = callsOfOld.filter(({ action }) => /Target/.test(action));
    expect(waits.map(({ action }) => action)).toEqual(["DescribeTargetHealth"]);
    const [registered, ...again] = eventsOf(span, server.addresses, "initial");
    expect(registered!.seq).toBeGreaterThan(eventsOf(span, partsOf(server), "detaching")[0]!.seq);
    expect(registered!.seq).toBeLessThan(eventsOf(span, partsOf(server), "detached")[0]!.seq);
    expect(again).toEqual([]);
  },
);

test.concurrent(
  "a target that is still initial at the deadline keeps its server, and holds back the next",
  async () => {
    const [a, b] = ["a", "b"].map((name) => rig.server("late", name)) as [Server, Server];
    const stop = balance(rig, targetOf(a)!.groupArn);
    // As after a long prepare, the service starts a minute before the deadline. Backdating saves most of that wait.
    const deadline = Math.floor(Date.now() / 1000) + 260;
    const bornAt = (second: number) => ({ "berth:state:revived": new Date(second * 1000).toISOString() });
    Object.assign(a.groups[0]!.tags, bornAt(deadline - 3600));
    const environment = { LAB_START: `until ((EPOCHSECONDS > ${deadline - 60})); do sleep 1; done` };

    const first = await a.launch({ tags: bornAt(deadline - 900 * 0.95), environment });
    await first.waitForConsole(/step take/, { timeoutMs: PATIENCE });
    const second = await b.launch();
    await a.inService(first, PATIENCE);
    expect(targetOf(a)!.state).toBe("initial");
    await second.waitForConsole(/step take/, { timeoutMs: PATIENCE });

    expect((await stop()).failed).toEqual([]);
  },
);

test.concurrent("a predecessor that is scaled up again before Auto Scaling has ended it is replaced", async () => {
  const server = rig.server("reverted");
  const old = await server.inService();
  const isOwn = ({ caller }: { caller: string }) => rig.lab.instances(server.tags).some(({ id }) => id === caller);
  rig.inject({
    kind: "error",
    code: "AttachmentLimitExceeded",
    action: "AttachNetworkInterface",
    times: 1,
    when: isOwn,
  });

  await server.abandoned(await server.launch({ tags: { "berth:rollback": "true" } }), PATIENCE);

  expect(await server.inService(undefined, 300_000)).not.toBe(old);
});

test("every promise was kept, by calls that the roles allow", async () => {
  expect([...rig.promises.collect(), ...(await rig.permissions.refused())]).toEqual([]);
});
