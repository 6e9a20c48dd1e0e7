import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { setTimeout as sleep } from "node:timers/promises";
import type { Fault, Span } from "../../lab";
import type { Guest } from "../../lab/guest";
import { IS_THOROUGH, variants } from "../../support/thorough";
import { KILL_POINTS, killAt } from "./kill";
import { isReport } from "./observe";
import { Rig } from "./rig";
import type { Server } from "./server";
import { DATA, HEALTH_SECONDS, PORT, PROXY, STORE } from "./specs";

// Terraform applies once. Each test then does what a further apply would, and creates the next Auto Scaling group.

/** Time for a launch to reach its fault. The store has to fetch its agent first. */
const STORE_SECONDS = 25;
const UNTIL_GO = "until [ -e /run/go ]; do sleep 0.05; done";

let rig: Rig;
let proxy: Server;
let store: Server;

beforeAll(async () => {
  rig = await Rig.start();
  await rig.deploy({ ...PROXY, alarm: {} }, STORE);
  [proxy, store] = [rig.server("proxy"), rig.server("store")];
});
afterAll(() => rig?.lab.stop());
afterEach(() => {
  rig.liftFaults();
  expect(rig.promises.collect()).toEqual([]);
});

const ec2 = (action: string, params: object) => rig.lab.call("ec2", action, params);
const writesOf = (span: Span, { id }: Guest): string[] =>
  span.writes.filter((call) => call.caller === id && !isReport(call)).map(({ action }) => action);
const targets = () => rig.lab.world.targets.filter(({ state }) => state !== "draining").map(({ id }) => id);

async function detach(server: Server): Promise<string> {
  const eni = server.enis[0]!;
  await ec2("DetachNetworkInterface", { AttachmentId: eni.attachment!.id, Force: true });
  return eni.id;
}

describe("a predecessor", () => {
  test("that serves is drained, stops, and detaches its own volume before any ENI moves", async () => {
    const old = await store.reset();
    const span = rig.lab.mark();
    const successor = await store.replace();

    const order = span.writes.map(({ caller, action }) => `${caller === old.id ? "old" : "new"} ${action}`);
    const expected = [
      "new DeregisterTargets",
      "new SetDesiredCapacity",
      "old DetachVolume",
      "new AttachVolume",
      "new RegisterTargets",
      "new CompleteLifecycleAction",
    ];
    expect([...new Set(order)].filter((call) => expected.includes(call))).toEqual(expected);
    expect(order.indexOf("old DetachVolume")).toBeLessThan(order.findIndex((call) => /NetworkInterface/.test(call)));
    const drained = span.events.find(({ kind, state }) => kind === "target" && state === "removed")!;
    expect(drained.seq).toBeLessThan(span.writes.find(({ action }) => action === "SetDesiredCapacity")!.seq);
    await store.clear(successor);
    expect(targets()).toHaveLength(1);
  });

  test("whose volume a container still has mounted does not detach it", async () => {
    const old = await store.reset();
    await old.run(`setsid unshare --mount sh -c 'touch /run/contained; sleep 1000' </dev/null &>/dev/null &
      until [ -e /run/contained ]; do sleep 0.05; done`);
    const span = rig.lab.mark();
    await store.replace();

    expect(writesOf(span, old)).toContain("CompleteLifecycleAction");
    expect(writesOf(span, old)).not.toContain("DetachVolume");
  });

  test("that the load balancer approved of has a successor that waits for the same", async () => {
    await store.reset();
    await rig.lab.waitFor("the approval", () => rig.lab.world.targets.every(({ state }) => state === "healthy"));
    const successor = await store.launch({ environment: { LAB_START: "exit 0", LAB_HEALTH: "exit 0" } });
    await successor.waitForConsole(/step prove[^]*(waiting for target \S+: it is unhealthy|step watch)/);
    expect(store.memberOf(successor)).toMatchObject({ state: "Pending:Wait" });

    await successor.run(`serve ${PORT} ${DATA}`);
    await store.inService(successor);
    await store.clear();
  });

  test("that hangs loses its ENIs", async () => {
    const old = await proxy.reset();
    rig.untilLifted(old.hang());
    await proxy.replace();

    expect(old.machine.instance.state).not.toBe("terminated");
  });

  test("that hangs keeps its volume until it is off, and the successor says what it waits for", async () => {
    const old = await store.reset();
    rig.untilLifted(old.hang());
    rig.lab.impair(old.id);
    await rig.lab.call("autoscaling", "SetInstanceHealth", {
      InstanceId: old.id,
      HealthStatus: "Unhealthy",
      ShouldRespectGracePeriod: false,
    });
    // Its agent cannot complete the termination hook, so the successor does.
    await rig.lab.waitFor("the shutdown", () => old.machine.instance.state === "shutting-down");
    await rig.guests
      .all()
      .at(-1)!
      .waitForConsole(new RegExp(`${old.id} may still write to it`));
    await sleep(1000);
    expect(new Set(store.holders)).toEqual(new Set([old.id]));

    await old.powerOff();
    expect(await store.inService()).not.toBe(old);
  });

  test("that is slow to stop loses its ENIs to its replacement, and still ends its own hook", async () => {
    await proxy.clear();
    const old = await proxy.replace({ environment: { LAB_STOP: UNTIL_GO } });
    const span = rig.lab.mark();
    await proxy.recycle(old);

    expect(await proxy.inService()).not.toBe(old);
    expect(old.machine.instance.state).toBe("running");

    await old.run("touch /run/go");
    await rig.lab.waitFor("the shutdown", () => old.machine.instance.state !== "running");
    expect(writesOf(span, old)).toEqual(["CompleteLifecycleAction"]);
  });

  test("that is stuck shutting down loses its ENIs to the replacement that Auto Scaling launches", async () => {
    const old = await proxy.reset();
    // An agent that still ran would hand them back.
    rig.untilLifted(old.hang());
    rig.untilLifted(rig.lab.stickShutdown(old.id));
    const span = rig.lab.mark();
    await ec2("TerminateInstances", { InstanceId: [old.id] });
    await rig.lab.waitFor("Auto Scaling to notice", () => proxy.serving !== old);

    expect(writesOf(span, await proxy.inService())).toContain("DetachNetworkInterface");
    expect(old.machine.instance.state).toBe("shutting-down");
    // Or the next tests would meet it in its termination hook.
    rig.liftFaults();
    await proxy.clear();
  });

  test("that is stuck shutting down with a volume fails the launch at its deadline, with no way back", async () => {
    const old = await store.reset();
    rig.untilLifted(old.hang());
    rig.untilLifted(rig.lab.stickShutdown(old.id));
    await rig.lab.call("autoscaling", "DeleteAutoScalingGroup", {
      AutoScalingGroupName: store.groupOf(old).name,
      ForceDelete: true,
    });
    const successor = await store.launch({ secondsLeft: STORE_SECONDS, tags: { "berth:rollback": "true" } });

    expect(await store.abandoned(successor)).toContain(
      `step take: ${store.volumes[0]!.id}: ${old.id} may still write to it. Fix: stop that instance by force.`,
    );
  });

  test("that is gone already is not waited for", async () => {
    await store.clear();
    const span = rig.lab.mark();
    const successor = await store.replace();

    expect(writesOf(span, successor).filter((action) => /Detach|Deregister|SetDesired/.test(action))).toEqual([]);
  });
});

describe("rivals", () => {
  test.each(variants<[string, () => Server]>([["ENIs and a volume", () => store]], [["ENIs", () => proxy]]))(
    "of two successors at once, the newer gets the %s",
    async (_, pick) => {
      const server = pick();
      await server.reset();
      const environment = { LAB_PREPARE: UNTIL_GO };
      const rivals = [await server.launch({ environment }), await server.launch({ environment })];
      for (const rival of rivals) await rival.waitForConsole(/step prepare/);
      await Promise.all(rivals.map((rival) => rival.run("touch /run/go")));

      await server.inService(rivals[1]);
      await rig.lab.waitFor("the older to go", () => !server.memberOf(rivals[0]!));
      expect(server.groups.map(({ desired }) => desired)).toEqual([0, 0, 1]);
    },
  );

  test("a successor that is overtaken half-way gives up what it has", async () => {
    await store.reset();
    const first = await store.launch({ environment: { LAB_START: "sleep 5" } });
    await first.waitForConsole(/step start/);
    const second = await store.replace();

    expect(store.serving).toBe(second);
    expect(store.groupOf(first).desired).toBe(0);
  });

  test("in one Auto Scaling group, the later launch wins", async () => {
    const old = await proxy.reset();
    const AutoScalingGroupName = proxy.groupOf(old).name;
    // As capacity rebalancing does, launch before terminating.
    await rig.lab.call("autoscaling", "UpdateAutoScalingGroup", {
      AutoScalingGroupName,
      MaxSize: 2,
      DesiredCapacity: 2,
    });
    rig.inject({
      kind: "hold",
      action: "TerminateInstanceInAutoScalingGroup",
      until: () =>
        rig.lab.call("autoscaling", "SuspendProcesses", { AutoScalingGroupName, ScalingProcesses: ["Launch"] }),
    });
    await rig.lab.waitFor("the older to go", () => !proxy.memberOf(old));

    expect(await proxy.inService()).not.toBe(old);
    await proxy.clear();
  });

  test("an old generation that comes back takes nothing from its successor", async () => {
    const old = await proxy.reset();
    const successor = await proxy.replace();
    const span = rig.lab.mark();
    const params = { AutoScalingGroupName: proxy.groupOf(old).name, DesiredCapacity: 1 };
    await rig.lab.call("autoscaling", "SetDesiredCapacity", params);
    await rig.lab.waitFor("its launch", () => rig.guests.all().at(-1) !== successor);
    const ghost = rig.guests.all().at(-1)!;

    await ghost.waitForConsole(new RegExp(`held by ${successor.id}, which is not a predecessor`));
    expect(writesOf(span, ghost)).toEqual([]);
    expect(proxy.serving).toBe(successor);
  });

  test("a stranger keeps the ENI, and the launch fails with its name", async () => {
    await proxy.clear();
    const { id, subnetId } = proxy.enis[1]!;
    const request = { ImageId: rig.network.images[0], InstanceType: "t3.small", SubnetId: subnetId };
    const { instancesSet } = await ec2("RunInstances", { ...request, MinCount: 1, MaxCount: 1 });
    const stranger = rig.lab.world.instances.get(instancesSet[0].instanceId)!;
    rig.untilLifted(() => void ec2("TerminateInstances", { InstanceId: [stranger.id] }));
    await rig.lab.waitFor("the stranger", () => stranger.state === "running");
    await ec2("AttachNetworkInterface", { NetworkInterfaceId: id, InstanceId: stranger.id, DeviceIndex: 1 });
    const successor = await proxy.launch({ secondsLeft: 12 });

    expect(await proxy.abandoned(successor)).toContain(`step decide: ${id}: it is held by ${stranger.id}`);
    expect(proxy.holders.filter(Boolean)).toEqual([stranger.id]);
    expect(proxy.groups).toMatchObject([{ desired: 0 }]);
  });
});

describe("the API", () => {
  /** Hits the first try of every kind of call from every guest, and every third call after that. */
  function often(): Fault["when"] {
    const counts = new Map<string, number>();
    return ({ caller, action }) => {
      counts.set(caller + action, (counts.get(caller + action) ?? -1) + 1);
      return counts.get(caller + action)! % 3 === 0;
    };
  }

  test.each(
    variants<[string, () => Fault]>(
      [
        ["throttles", () => ({ kind: "throttle", when: often() })],
        ["loses the reply to every change", () => ({ kind: "lost-reply", action: /^(?!Describe)/, when: often() })],
        ["shows the past", () => ({ kind: "stale", ms: 1500 })],
      ],
      [
        ["answers with 5xx", () => ({ kind: "server-error", when: often() })],
        ["loses the reply to each attachment", () => ({ kind: "lost-reply", action: /^Attach/ })],
      ],
    ),
  )("%s, and the handover goes through", async (_, fault) => {
    await store.reset();
    const span = rig.lab.mark();
    rig.inject(fault());
    const successor = await store.replace();

    expect(span.calls.some((call) => call.caller === successor.id && call.fault === fault().kind)).toBe(true);
    await store.clear(successor);
    expect(targets()).toHaveLength(1);
  });

  test.each([
    ["the loader", "ssm"],
    ["the agent", "autoscaling"],
  ])("is out of reach of %s at first, and the console says so", async (_, service) => {
    await proxy.clear();
    const lift = rig.inject({ kind: "unreachable", when: (call) => call.service === service });
    const successor = await proxy.launch();
    await successor.waitForConsole(/waiting for http:\S+: Remote end closed connection/);
    lift();

    expect(await proxy.inService()).toBe(successor);
  });

  test("answers in pages of one", async () => {
    await store.reset();
    const { pageSize } = rig.lab.quirks;
    rig.untilLifted(() => void (rig.lab.quirks.pageSize = pageSize));
    rig.lab.quirks.pageSize = 1;
    const span = rig.lab.mark();
    await store.replace();

    expect(span.calls.some(({ params }) => params.NextToken)).toBe(true);
  });

  test("refuses an attachment for good, and the launch fails at once", async () => {
    await proxy.clear();
    rig.inject({ kind: "error", action: "AttachNetworkInterface", code: "AttachmentLimitExceeded" });

    expect(await proxy.abandoned(await proxy.launch())).toMatch(/step take: eni-\w+: AttachmentLimitExceeded/);
  });

  test("denies a call, and the launch fails with the call's name", async () => {
    await proxy.clear();
    rig.inject({ kind: "error", action: "AttachNetworkInterface", code: "UnauthorizedOperation", status: 403 });

    expect(await proxy.abandoned(await proxy.launch({ secondsLeft: 12 }))).toContain(
      "step take: AttachNetworkInterface: UnauthorizedOperation",
    );
  });

  test("denies an old generation the target group that its ENI no longer names, and it serves without", async () => {
    await store.clear();
    const { id, tags } = store.enis.find((eni) => eni.tags["berth:target:web"])!;
    const tag = (Value: string) => ec2("CreateTags", { ResourceId: [id], Tag: [{ Key: "berth:target:web", Value }] });
    const before = tags["berth:target:web"]!;
    rig.untilLifted(() => void tag(before));
    await tag(`${await rig.lab.targetGroup(rig.network)} ${PORT} ip`);
    rig.inject({ kind: "error", action: /Targets$/, code: "AccessDenied", status: 403 });

    expect((await store.replace()).console).toContain("RegisterTargets: AccessDenied");
    await store.clear();
  });
});

describe("the guest", () => {
  const AWKWARD: [string, Guest["faults"]][] = [
    ["gets its credentials late", { credentialsDelay: 3000 }],
    ["finds metadata lagging behind an attachment", { metadataLag: 3000 }],
    ["sees its links and disk late", { linkDelay: 2000, diskDelay: 3000 }],
    ["runs on Xen", { xen: true }],
  ];
  const ALL_AWKWARD = Object.assign({}, ...AWKWARD.map(([, faults]) => faults));

  test.each(variants([["runs on Xen and gets everything late", ALL_AWKWARD]], AWKWARD))(
    "%s, and enters service whole",
    async (_, faults) => {
      await store.reset();
      expect((await store.replace({ faults })).console).not.toContain("FAILED");
    },
  );

  test.each([
    ["link", { linkDelay: Infinity }, /step take: front \(eni-\w+\): its link or its metadata did not appear/],
    ["disk", { diskDelay: Infinity }, /step take: data \(vol-\w+\): its device did not appear/],
  ])("never sees its %s, and abandons the launch", async (_, faults, message) => {
    await store.clear();
    expect(await store.abandoned(await store.launch({ faults, secondsLeft: STORE_SECONDS }))).toMatch(message);
  });

  test.each(IS_THOROUGH ? KILL_POINTS : ["SetDesiredCapacity", "AttachVolume"])(
    "has its agent killed at %s, and the handover goes through",
    async (point) => {
      await store.reset();
      const successor = await store.replace({ environment: killAt(rig, store, point) });

      await successor.waitForConsole(/attach-eni exited with 137[^]*state=healthy/);
      await store.clear(successor);
      expect(targets()).toHaveLength(1);
    },
  );

  test("reboots half-way through its launch, and carries on", async () => {
    await store.reset();
    const successor = await store.launch({ environment: { LAB_START: "mkdir /var/lib/once && sleep 8 || true" } });
    await successor.waitForConsole(/step start/);
    await successor.run("until [ -e /var/lib/once ]; do sleep 0.05; done");
    await successor.reboot();

    expect(await store.inService(successor)).toBe(successor);
  });

  test("reboots while the API is out of reach, and serves again", async () => {
    const guest = await store.reset();
    rig.inject({ kind: "unreachable", caller: guest.id });
    await guest.reboot();

    expect(await store.inService(guest)).toBe(guest);
    expect(await guest.run("cat /etc/berth/environment")).toMatch(/BERTH_PEERS='a=10\./);
  });
});

describe("a launch that fails", () => {
  test("in its preparation leaves the predecessor alone, and its group resigns", async () => {
    const old = await store.reset();
    const span = rig.lab.mark();
    const successor = await store.launch({ environment: { LAB_PREPARE: "exit 7" } });

    expect(await store.abandoned(successor)).toContain("step prepare: the prepare script: it exited with 7");
    expect(store.serving).toBe(old);
    expect(store.groups.map(({ desired }) => desired)).toEqual([1]);
    expect(span.writes.map(({ action }) => action)).not.toContain("DeregisterTargets");
  });

  test("after it has drained the predecessor registers it again", async () => {
    const old = await store.reset();
    rig.inject({
      kind: "hold",
      action: "DeregisterTargets",
      times: 1,
      until: ({ caller }) => {
        const AutoScalingGroupName = store.groupOf(rig.guests.get(caller)).name;
        return rig.lab.call("autoscaling", "SetDesiredCapacity", { AutoScalingGroupName, DesiredCapacity: 0 });
      },
    });

    expect(await store.abandoned(await store.launch())).toMatch(/step drain: .* has let it go/);
    expect(store.serving).toBe(old);
    expect(targets()).toHaveLength(1);
  });

  test("its ready check brings back the last proven generation, if the spec asks for that", async () => {
    const old = await store.reset();
    const environment = { LAB_READY: "echo no quorum; exit 1" };
    const successor = await store.launch({ environment, tags: { "berth:rollback": "true" } });

    expect(await store.abandoned(successor)).toMatch(/step prove: the ready check: .*no quorum/);
    expect(store.groupOf(await store.inService())).toBe(store.groupOf(old));
    expect(store.groups).toEqual([store.groupOf(old)]);
  });

  test("to start before Terraform has given up takes nothing", async () => {
    const old = await proxy.reset();
    const successor = await proxy.launch({ secondsLeft: -1 });

    expect(await proxy.abandoned(successor)).toContain("it is too late to take over");
    expect(proxy.serving).toBe(old);
  });
});

describe("the watchdog", () => {
  test("puts back addresses and routes that something removed", async () => {
    const guest = await proxy.reset();
    await guest.run("ip link set ens6 down; ip address flush dev ens7; ip rule delete pref 1001");

    expect(await proxy.inService(guest)).toBe(guest);
    await guest.waitForConsole(/restored ens6/);
  });

  test("attaches an ENI that was detached", async () => {
    const guest = await proxy.reset();
    const from = guest.console.length;
    const id = await detach(proxy);

    await guest.waitForConsole(new RegExp(`attached ${id}`), { from });
    expect(await proxy.inService(guest)).toBe(guest);
  });

  test("has the instance replaced if an ENI stays away", async () => {
    const guest = await proxy.reset();
    rig.inject({ kind: "error", action: "AttachNetworkInterface", code: "IncorrectState", caller: guest.id });
    await detach(proxy);

    expect(await proxy.abandoned(guest)).toContain("step replace: server a: it lost an ENI");
    expect(await proxy.inService()).not.toBe(guest);
  });

  test("has the instance replaced if its service stays down", async () => {
    const guest = await store.reset();
    await guest.run("serve stop");

    expect(await store.abandoned(guest)).toContain("its health check keeps failing");
    expect(await store.inService()).not.toBe(guest);
  });

  test("has the instance replaced if its volume is unmounted", async () => {
    const guest = await store.reset();
    await guest.run(`umount --lazy ${DATA}`);

    expect(await store.abandoned(guest)).toContain("it lost a volume");
    expect(await store.inService()).not.toBe(guest);
  });

  test("spares a healthy server while the API, metadata and its cluster are all down", async () => {
    await proxy.clear();
    const guest = await proxy.replace({ environment: { LAB_READY: "exit 1" } });
    const span = rig.lab.mark();
    rig.inject({ kind: "unreachable", caller: guest.id });
    guest.faults.metadataDown = true;
    await sleep((HEALTH_SECONDS + 4) * 1000);
    guest.faults.metadataDown = false;

    expect(await proxy.inService(guest)).toBe(guest);
    expect(writesOf(span, guest)).toEqual([]);
    expect(guest.console).not.toMatch(/unhealthy|FAILED/);
  });
});

// These judge the calls of all the tests above, so they come last.
describe("the role", () => {
  test("allows every call that an agent made", async () => {
    expect(rig.permissions.accesses.length).toBeGreaterThan(0);
    expect(await rig.permissions.refused()).toEqual([]);
  });

  test("denies each of them on the resources of another deployment", async () => {
    const otherTargets = await rig.lab.targetGroup(rig.network);
    const elsewhere = rig.permissions.accesses
      .filter(({ resource }) => resource !== "*")
      .map((access) => ({
        ...access,
        resource: access.resource.includes(":targetgroup/")
          ? otherTargets
          : access.resource.replace(/(document\/berth\.\w+)\.\w+/, "$1.another"),
        tags: { ...access.tags, "berth:deployment": "another" },
      }));

    expect(elsewhere.length).toBeGreaterThan(0);
    expect(await rig.permissions.refused(elsewhere)).toHaveLength(elsewhere.length);
  });

  test("lets an agent write no tag but its own state", async () => {
    const access = rig.permissions.accesses.find(({ action }) => action.endsWith("CreateOrUpdateTags"))!;
    const context = { "aws:TagKeys": ["berth:state:proven", "berth:take-over-from"] };

    expect(await rig.permissions.allows({ ...access, context })).toBe(false);
  });

  test("grants no action that went unused", async () => {
    const { accesses } = rig.permissions;
    const policies = await Promise.all(accesses.map((access) => access.policies));
    const statements = policies.flat().flatMap(({ Statement }) => Statement);
    // EBS makes the KMS calls; volume-keys.lab.test.ts judges those.
    // Only a group without a ready check asks for a target group's protocol, as in test/pace.
    // Only a spare's pool is deleted, as in test/recovery.
    // Only a report that has grown old sends a peer to the metric, as in test/sequences/rest.
    // Only a slow service or a kept instance extends a hook, as in test/sequences/slow-service.
    const elsewhere = /^kms:|DescribeTargetGroups|DeleteWarmPool|Heartbeat|^cloudwatch:/;
    const granted = new Set(statements.flatMap(({ Action }) => Action).filter((action) => !elsewhere.test(action)));

    expect(new Set(accesses.map(({ action }) => action).filter((action) => !elsewhere.test(action)))).toEqual(granted);
  });
});
