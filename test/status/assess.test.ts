import { describe, expect, test } from "@jest/globals";
import { readRemarks } from "../../src/protocol";
import { concernsOf } from "../../src/status/concerns";
import { formatGroup } from "../../src/status";
import { assess } from "../../src/status/assess";
import { reportIn } from "../../src/status/console";
import { CLOCK, type FakeInstance, type FakeServer, inventoryOf, NOW, statusOf } from "./inventory";

const only = (server: FakeServer) => statusOf({ a: server }).servers[0]!;
const inGroup = (more: Partial<FakeInstance> = {}): FakeInstance[] => [{ id: "i-1", group: "g1", ...more }];
const alone = (more: Partial<FakeInstance> = {}): FakeInstance[] => [{ id: "i-1", ...more }];

describe("a server's health", () => {
  test.each<[string, FakeServer, string, string[]]>([
    ["in service with everything", { instances: inGroup(), publicIp: "203.0.113.1", target: "healthy" }, "up", []],
    ["without an instance", {}, "down", ["it has no instance"]],
    [
      "with only a terminated instance",
      { instances: inGroup({ state: "terminated" }) },
      "down",
      ["it has no instance"],
    ],
    [
      "in service without its interface, however young",
      { instances: inGroup({ ageSeconds: 5 }), interfaceHolder: null },
      "down",
      ["interface main is not attached"],
    ],
    [
      "whose volume a stranger holds",
      { instances: inGroup(), volumeHolder: "i-x" },
      "down",
      ["volume data is held by i-x"],
    ],
    ["without its Elastic IP", { instances: inGroup(), publicIp: null }, "down", ["interface main has no Elastic IP"]],
    [
      "that is not registered",
      { instances: inGroup(), target: "unregistered" },
      "down",
      ["target web is unregistered"],
    ],
    [
      "that its load balancer rejects",
      { instances: inGroup(), target: "unhealthy" },
      "down",
      ["target web is unhealthy"],
    ],
    ["whose target group no load balancer uses", { instances: inGroup(), target: "unused" }, "up", []],
    [
      "newly registered",
      { instances: inGroup({ ageSeconds: 60 }), target: "initial" },
      "starting",
      ["target web is initial"],
    ],
    ["in its launch hook", { instances: inGroup({ lifecycle: "Pending:Wait" }) }, "starting", ["i-1 is Pending:Wait"]],
    ["marked unhealthy", { instances: inGroup({ unhealthy: true }) }, "down", ["i-1 is marked unhealthy"]],
    [
      "that fails status checks",
      { instances: inGroup({ impaired: true }) },
      "down",
      ["i-1 fails its EC2 status checks"],
    ],
    ["that is retired", { retired: true, target: "unregistered" }, "retired", []],

    ["whose agent says ready", { instances: alone({ agent: "ready" }) }, "up", []],
    ["that is stopped", { instances: alone({ state: "stopped" }) }, "down", ["i-1 is stopped"]],
    [
      "whose agent gave up",
      { instances: alone({ agent: "failed", ageSeconds: 5 }) },
      "down",
      ['its agent reports "failed"'],
    ],
    ["outside its quorum", { instances: alone({ agent: "healthy" }) }, "unready", ["its ready check does not pass"]],
    [
      "new and silent, though its pinned address still counts as healthy",
      { instances: alone({ ageSeconds: 899 }), target: "healthy" },
      "starting",
      ["its agent has not reported ready"],
    ],
    [
      "old and silent",
      { instances: alone({ ageSeconds: 900 }) },
      "unknown",
      ["the console of i-1 has no word from the agent"],
    ],
    ["old and silent, but vouched for by a load balancer", { instances: alone(), target: "healthy" }, "up", []],
    [
      "still starting after its timeout",
      { instances: alone({ agent: "starting" }) },
      "down",
      ["its agent has not reported ready"],
    ],
  ])("%s", (_, server, health, problems) => {
    expect(only(server)).toMatchObject({ health, problems });
  });
});

describe.each([
  ["autoscaling", inGroup],
  ["instance", alone],
])("in %s mode, a server whose agent", (_, instances) => {
  const SILENCE = ["its agent has not reported since 2026-01-01T11:57:29.000Z"];

  test.each<[string, Partial<FakeInstance>, string, string[]]>([
    ["says ready", { report: { state: "ready" } }, "up", []],
    ["said ready 150 s ago", { report: { state: "ready", ageSeconds: 150 } }, "up", []],
    ["says healthy", { report: { state: "healthy" } }, "unready", ["its ready check does not pass"]],
    ["says unhealthy", { report: { state: "unhealthy" }, ageSeconds: 60 }, "down", ['its agent reports "unhealthy"']],
    ["said ready 151 s ago", { report: { state: "ready", ageSeconds: 151 } }, "silent", SILENCE],
    ["said unhealthy 151 s ago", { report: { state: "unhealthy", ageSeconds: 151 } }, "silent", SILENCE],
    [
      "fell silent soon after launch",
      { report: { state: "ready", ageSeconds: 151 }, ageSeconds: 300 },
      "silent",
      SILENCE,
    ],
    [
      "is silent on an instance that fails its status checks",
      { report: { state: "ready", ageSeconds: 151 }, impaired: true },
      "down",
      ["i-1 fails its EC2 status checks"],
    ],
  ])("%s", (_, instance, health, problems) => {
    expect(only({ instances: instances(instance), target: "healthy" })).toMatchObject({ health, problems });
  });
});

test.each<[string, FakeServer, string, string[]]>([
  ["no report is silence", { instances: inGroup({ report: null }) }, "silent", ["its agent has not reported"]],
  [
    "a report of another instance is silence",
    { instances: inGroup({ report: { state: "unhealthy", instanceId: "i-0" } }) },
    "silent",
    ["its agent has not reported"],
  ],
  [
    "a report without a time is silence",
    { instances: inGroup(), groups: [{ name: "g1", tags: { "berth:state:health": "i-1 ready soon" } }] },
    "silent",
    ["its agent has not reported"],
  ],
  [
    "a predecessor's report says nothing of an instance in its launch hook",
    { instances: inGroup({ lifecycle: "Pending:Wait", report: { state: "unhealthy", instanceId: "i-0" } }) },
    "starting",
    ["i-1 is Pending:Wait"],
  ],
  [
    "an old instance that has just rebooted is starting",
    { instances: alone({ report: { state: "starting", ageSeconds: 20 } }) },
    "starting",
    ["its agent has not reported ready"],
  ],
])("%s", (_, server, health, problems) => expect(only(server)).toMatchObject({ health, problems }));

describe("where the console is not live, a server", () => {
  const EMPTY = "the console of i-1 is empty";
  const COPY = "the console of i-1 is a copy, which may be out of date";
  const WAITING = "its agent has not reported ready";
  const [empty, copy] = [{ console: "empty" }, { console: "copy" }] as const;

  test.each<[string, Partial<FakeInstance>, FakeServer["target"], string, string[]]>([
    ["that is new says why it waits", { ...empty, ageSeconds: 899 }, undefined, "starting", [WAITING, EMPTY]],
    ["that is old is unknown", empty, undefined, "unknown", [EMPTY]],
    ["that was starting long ago is not down", { ...copy, agent: "starting" }, undefined, "unknown", [COPY]],
    ["has its load balancer's word", { ...copy, agent: "starting" }, "healthy", "up", []],
    ["has it after five minutes", { ...empty, ageSeconds: 300 }, "healthy", "up", []],
    ["does not have it sooner", { ...empty, ageSeconds: 299 }, "healthy", "starting", [WAITING, EMPTY]],
    ["is down by that word too", empty, "unhealthy", "down", ["target web is unhealthy"]],
    ["that was ready is up", { ...copy, agent: "ready" }, undefined, "up", []],
    ["that failed may be well by now", { ...copy, agent: "failed" }, undefined, "down", [expect.any(String), COPY]],
    ["that was unready may be too", { ...copy, agent: "healthy" }, undefined, "unready", [expect.any(String), COPY]],
  ])("%s", (_, instance, target, health, problems) => {
    expect(only({ instances: alone(instance), target })).toMatchObject({ health, problems });
  });
});

test("the table does not send a server whose last launch failed into the same launch again", () => {
  const inventory = inventoryOf({
    a: { instances: [{ id: "i-1", group: "a2", state: "terminated" }], groups: [{ name: "a1", desired: 0 }] },
  });
  const [status] = assess({ ...inventory, resignations: new Map([["i-1", "FAILED at step health"]]) }, CLOCK);
  expect(formatGroup(status!, "eu-west-1").split("\n").slice(-3)).toEqual([
    "a: its Auto Scaling group is scaled to zero. Fix what made the launch fail, or go back to the old values, and then run berth roll.",
    "a: the launch of i-1 FAILED at step health",
    "a: its console has the output: aws ec2 get-console-output --latest --output text --instance-id i-1",
  ]);
});

test("the table says why a server has no instance, and how it gets one", () => {
  const status = statusOf({
    a: { groups: [{ name: "a1", desired: 0 }] },
    b: { groups: [{ name: "b1", launchFailure: "No capacity." }] },
  });
  expect(formatGroup(status, "eu-west-1").split("\n").slice(-4)).toEqual([
    "a is down: it has no instance.",
    "a: its Auto Scaling group is scaled to zero. Run berth roll to bring it back.",
    "b is down: it has no instance.",
    "b: Auto Scaling group b1 cannot launch: No capacity.",
  ]);
});

describe("during a replacement", () => {
  const successor = { id: "i-2", group: "g2", ageSeconds: 30, lifecycle: "Pending:Wait" };

  test("the predecessor is the server while it holds the identity", () => {
    const server = only({ instances: [...inGroup({ stale: true }), successor] });
    expect(server).toMatchObject({
      health: "up",
      revision: "stale",
      instance: { id: "i-1" },
      otherInstances: [{ id: "i-2" }],
    });
  });

  test("a replacement that went into service while its predecessor held the interface is down", () => {
    const instances = [...inGroup({ state: "shutting-down" }), { ...successor, lifecycle: "InService" }];
    expect(only({ instances })).toMatchObject({
      health: "down",
      instance: { id: "i-2" },
      problems: ["interface main is held by i-1", "volume data is held by i-1"],
    });
  });

  test("the group in which the server does not run is the one left behind", () => {
    const groups = only({
      instances: inGroup(),
      groups: [{ name: "g1" }, { name: "g2", desired: 0 }],
    }).autoScalingGroups;
    expect(groups.map(({ name, leftBehind }) => [name, leftBehind])).toEqual([
      ["g2", true],
      ["g1", false],
    ]);
  });

  test.each([
    [{ "berth:state:claim": "i-2 nonce" }, "Pending:Wait", "agent"],
    [{ "berth:state:claim": "i-2 nonce" }, "InService", undefined],
    [{ "berth:state:claim": "none" }, "Pending:Wait", undefined],
    [{ "berth:state:lock": String(NOW / 1000 + 1) }, "InService", "roll"],
    [{ "berth:state:lock": String(NOW / 1000) }, "InService", undefined],
  ])("%j on a group whose instance is %s is a claim by %s", (tags, lifecycle, claimedBy) => {
    const server = only({ instances: [{ ...successor, lifecycle }], groups: [{ name: "g2", tags }] });
    expect(server.autoScalingGroups[0]?.claimedBy).toBe(claimedBy);
  });
});

describe("the agent's state on a console", () => {
  const text = [
    "[   12.1] attach-eni[412]: 2026-01-01T10:00:00Z berth: state=starting",
    "[   19.7] attach-eni[412]: 2026-01-01T10:00:07Z berth: state=ready",
    "login: state=failed",
  ].join("\n");

  const stateIn = (text: string, started?: Date) => reportIn({ text, live: true }, started)?.state;

  test("is its last line", () => expect(stateIn(text, new Date("2026-01-01T09:59:40Z"))).toBe("ready"));
  test("does not survive a stop and start", () =>
    expect(stateIn(text, new Date("2026-01-01T11:00:00Z"))).toBeUndefined());
  test("is absent from an empty console", () => expect(stateIn("")).toBeUndefined());

  test.each([
    ["state=ready every=60", true, true],
    ["state=healthy every=60", true, true],
    ["state=unhealthy every=60", true, true],
    ["state=ready every=60", false, false],
    ["state=ready", true, false],
    ["state=starting every=60", true, false],
    ["state=failed every=60", true, false],
  ])("%s, on a console that is live: %s, can expire: %s", (words, live, expires) => {
    const at = "2026-01-01T10:00:07Z";
    expect(reportIn({ text: `${at} berth: ${words}\n`, live })).toMatchObject({ at: new Date(at), expires });
  });
});

test("the table has a row for each part, and says what is wrong below it", () => {
  const status = statusOf({
    a: { instances: [{ id: "i-a", group: "a1" }], publicIp: "203.0.113.1", target: "healthy" },
    b: {
      instances: [{ id: "i-b", group: "b1", stale: true }],
      interfaceHolder: "i-old",
      target: "unhealthy",
      groups: [{ name: "b1" }, { name: "b2", desired: 0 }],
    },
    c: { retired: true },
  });
  expect(formatGroup(status, "eu-west-1").split("\n")).toEqual([
    "proxy in eu-west-1: 1 of 2 up",
    "",
    "SERVER  HEALTH   INSTANCE  REVISION  PART  ID     HELD BY  ADDRESSES             TARGETS",
    "a       up       i-a       current   main  eni-a  itself   10.0.0.5 203.0.113.1  web:healthy",
    "                                     data  vol-a  itself",
    "b       down     i-b       stale     main  eni-b  i-old    10.0.1.5              web:unhealthy",
    "                                     data  vol-b  itself",
    "c       retired  -         -         main  eni-c  nobody   10.0.2.5              -",
    "                                     data  vol-c  nobody",
    "",
    "b is down: interface main is held by i-old; target web is unhealthy.",
    "b: run berth roll --server b, which first puts back what it lacks.",
    "b: Auto Scaling group b2 (empty) is left from an apply that has not finished.",
  ]);
});

test("a server that serves is not green while its agent finds something wrong", () => {
  const { servers, ...group } = statusOf({ a: { instances: [{ id: "i-a", agent: "ready" }] } });
  const remarks = readRemarks("takes=restart since=1767225600 could not grow data: no room");
  const concerns = concernsOf("a", { ...servers[0]!.instance!, ...remarks }, []);
  const text = formatGroup({ ...group, servers: [{ ...servers[0]!, concerns }] }, "eu-west-1", true);

  expect(text).toContain("a: since 2026-01-01T00:00:00Z, could not grow data: no room. Its agent tries again");
  expect([text.includes("but see below for a"), text.includes("\x1b[32m")]).toEqual([true, false]);
});
