import { describe, expect, test } from "@jest/globals";
import { formatGroups } from "../../src/status";
import { assess } from "../../src/status/assess";
import { ownedBy } from "../../src/status/ownership";
import { CLOCK, type FakeServer, inventoryOf } from "./inventory";

// A key such as `a2` is the second deployment's server a.
const server = (key: string, more: FakeServer = {}): Record<string, FakeServer> => ({
  [key]: { name: key[0], instances: [{ id: `i-${key}`, group: `g-${key}` }], ...more },
});
const pair = (suffix: string, more: FakeServer = {}) => ({
  ...server(`a${suffix}`, more),
  ...server(`b${suffix}`, more),
});
const [ONE, TWO] = [{ deployment: "one" }, { deployment: "two" }];
const ELSEWHERE = { vpc: "vpc-2" };

describe("without a plan, status tells apart", () => {
  const APART = ["eni-a1 up, eni-b1 up", "eni-a2 up, eni-b2 up"];
  const halfUpgraded = { ...server("a1", ONE), ...server("b1") };
  const released = { ...ONE, groups: [{ name: "g-b1", deployment: null }] };
  const scaledToZero = { instances: [], groups: [{ name: "g-a2", desired: 0 }] };

  test.each<[string, Record<string, FakeServer>, string[]]>([
    ["two deployments in one VPC", { ...pair("1", ONE), ...pair("2", TWO) }, APART],
    ["two of 0.1.0 in two VPCs", { ...pair("1"), ...pair("2", ELSEWHERE) }, APART],
    ["two of 0.1.0 in one VPC", { ...pair("1"), ...pair("2") }, APART],
    ["one of 0.1.0 and one of today", { ...pair("1", ONE), ...pair("2") }, APART],
    ["a half-upgraded one and one of today", { ...halfUpgraded, ...pair("2", TWO) }, APART],
    ["a half-upgraded one and one of 0.1.0", { ...halfUpgraded, ...pair("2", ELSEWHERE) }, APART],
    [
      "but keeps a released group with its retagged interface",
      { ...server("a1", ONE), ...server("b1", released) },
      [APART[0]!],
    ],
    [
      "one that is scaled to zero",
      { ...server("a1"), ...server("a2", { ...ELSEWHERE, ...scaledToZero }) },
      ["eni-a1 up", "eni-a2 down"],
    ],
    [
      "one that holds the other's interface",
      { ...server("a1", ONE), ...server("a2", { ...TWO, interfaceHolder: "i-a1" }) },
      ["eni-a1 up", "eni-a2 down"],
    ],
  ])("%s", (_, servers, expected) => {
    const found = assess(inventoryOf(servers), CLOCK).map((group) =>
      group.servers.map(({ interfaces, health }) => `${interfaces.map(({ id }) => id).join()} ${health}`).join(", "),
    );
    expect(found.sort()).toEqual(expected);
  });

  test("and says which is which", () => {
    const groups = assess(inventoryOf({ ...pair("1", ONE), ...pair("2", ELSEWHERE) }), CLOCK);
    const text = formatGroups(groups.map((group) => ({ ...group, region: "eu-west-1" })));
    expect(text.match(/^proxy.*/gm)).toEqual([
      "proxy in eu-west-1 (vpc-1, deployment one): 2 of 2 up",
      "proxy in eu-west-1 (vpc-2): 2 of 2 up",
    ]);
  });
});

describe("the ids of a state lead to", () => {
  const alone = { instances: [{ id: "i-a1" }] };

  test.each<[string, string[], Record<string, FakeServer>, string[]]>([
    ["nothing, if it is empty", [], { ...server("a1"), ...server("a2", TWO) }, []],
    [
      "whatever has the deployment's id",
      ["one"],
      { ...server("a1", ONE), ...server("a2", TWO) },
      ["g-a1", "i-a1", "eni-a1"],
    ],
    ["an unrecorded group of its launch template", ["lt-a1"], { ...server("a1"), ...server("a2") }, ["g-a1", "i-a1"]],
    ["the instance of a recorded group", ["g-a1"], { ...server("a1"), ...server("a2") }, ["g-a1", "i-a1"]],
    ["an unrecorded instance on its eth0", ["eni-a1"], { ...server("a1", alone), ...server("a2") }, ["i-a1", "eni-a1"]],
    [
      "no instance of another deployment on its eth0",
      ["eni-a1"],
      {
        ...server("a1", { instances: [], interfaceHolder: "i-x" }),
        ...server("a2", { ...TWO, instances: [{ id: "i-x" }] }),
      },
      ["eni-a1"],
    ],
    [
      "no instance that has only borrowed a secondary interface",
      ["eni-a1-second"],
      {
        ...server("a1", { instances: [], secondInterfaceHolder: "i-x" }),
        ...server("a2", { instances: [{ id: "i-x" }] }),
      },
      ["eni-a1-second"],
    ],
  ])("%s", (_, ids, servers, expected) => {
    const { groups, instances, interfaces } = ownedBy(new Set(ids), inventoryOf(servers));
    expect([
      ...groups.map((it) => it.AutoScalingGroupName),
      ...instances.map((it) => it.InstanceId),
      ...interfaces.map((it) => it.NetworkInterfaceId),
    ]).toEqual(expected);
  });
});
