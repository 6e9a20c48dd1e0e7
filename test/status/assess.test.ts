import { describe, expect, test } from "@jest/globals";
import { formatGroup } from "../../src/status";
import { agentStateIn } from "../../src/status/console";
import { type FakeInstance, type FakeServer, NOW, statusOf } from "./inventory";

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

  test("is its last line", () => expect(agentStateIn(text, new Date("2026-01-01T09:59:40Z"))).toBe("ready"));
  test("does not survive a stop and start", () =>
    expect(agentStateIn(text, new Date("2026-01-01T11:00:00Z"))).toBeUndefined());
  test("is absent from an empty console", () => expect(agentStateIn("")).toBeUndefined());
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
    "b: Auto Scaling group b2 (empty) is left from an apply that has not finished.",
  ]);
});
