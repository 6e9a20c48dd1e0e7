import { describe, expect, test } from "@jest/globals";
import { formatGroups } from "../../src/status";
import { assess } from "../../src/status/assess";
import { outdatedIn, ownedBy, requireOwnId } from "../../src/status/deployments";
import { CHAINED, groupOf, marker, resource, scalingGroup } from "../terraform/plans";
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
  const scaledToZero = { instances: [], groups: [{ name: "g-a2", desired: 0 }] };

  test.each<[string, Record<string, FakeServer>, string[]]>([
    ["two deployments in one VPC", { ...pair("1", ONE), ...pair("2", TWO) }, APART],
    [
      "one that is scaled to zero",
      { ...server("a1", ONE), ...server("a2", { ...TWO, ...scaledToZero }) },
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
    const groups = assess(inventoryOf({ ...pair("1", ONE), ...pair("2", { ...TWO, ...ELSEWHERE }) }), CLOCK);
    const text = formatGroups(groups.map((group) => ({ ...group, region: "eu-west-1" })));
    expect(text.match(/^proxy.*/gm)).toEqual([
      "proxy in eu-west-1 (vpc-1, deployment one): 2 of 2 up",
      "proxy in eu-west-1 (vpc-2, deployment two): 2 of 2 up",
    ]);
  });
});

test.each<[string | undefined, string[]]>([
  ["one", ["g-a1", "i-a1", "eni-a1", "vol-root-a1", "vol-a1"]],
  [undefined, []],
])("the deployment %s owns what has its id, and no instance that only holds its interface", (id, expected) => {
  const all = inventoryOf({
    ...server("a1", { ...ONE, interfaceHolder: "i-a3" }),
    ...server("a2", TWO),
    ...server("a3", { deployment: null }),
  });
  const { groups, instances, interfaces, volumes } = ownedBy(id, all);
  expect([
    ...groups.map((it) => it.AutoScalingGroupName),
    ...instances.map((it) => it.InstanceId),
    ...interfaces.map((it) => it.NetworkInterfaceId),
    ...volumes.map((it) => it.VolumeId),
  ]).toEqual(expected);
});

describe("the upgrade step is due", () => {
  const planned = groupOf(
    marker(CHAINED),
    scalingGroup("a"),
    resource("keep", "terraform_data.deployment", { before: { id: "one" } }),
  );
  const running = { id: "i-a", group: "a1" };
  const withoutId = { tags: { "berth:deployment": "" } };

  test.each<[string, FakeServer, boolean]>([
    ["for a server of 0.1.0", { deployment: null, instances: [running] }, true],
    [
      "for one whose interface alone has the id",
      { ...ONE, instances: [running], groups: [{ name: "a1", deployment: null }] },
      true,
    ],
    ["for one that a failed relaunch took back to 0.1.0", { ...ONE, instances: [{ ...running, ...withoutId }] }, true],
    [
      "not for one that 0.2.0 has relaunched in the Auto Scaling group of 0.1.0, and has tagged",
      { ...ONE, instances: [running, { id: "i-old", group: "a1", state: "terminated", ...withoutId }] },
      false,
    ],
  ])("%s", (_, a, isDue) => {
    const all = inventoryOf({ a });
    expect(outdatedIn(all)).toEqual(isDue ? ["proxy"] : []);
    const check = expect(() => requireOwnId(planned, all));
    if (isDue) check.toThrow("Upgrade to Berth 0.2.0 and roll once");
    else check.not.toThrow();
  });

  test("not for a state beside a namesake of 0.1.0", () => {
    const all = inventoryOf({ a: { ...ONE, instances: [running] }, ...server("a2", { deployment: null }) });
    expect(() => requireOwnId(planned, all)).not.toThrow();
  });

  test("not for a state that has another id than its servers, which is refused too", () => {
    const all = inventoryOf({ a: { ...TWO, instances: [running] } });
    expect(() => requireOwnId(planned, all)).toThrow(/i-a is in the state of proxy.*deployment two/);
  });
});
