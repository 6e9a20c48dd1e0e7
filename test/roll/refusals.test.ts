import { describe, expect, test } from "@jest/globals";
import { inspect, refuseLoss, refuseMoves, refuseOutage } from "../../src/roll/refusals";
import { formatGroup } from "../../src/status";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { statusOf } from "../status/inventory";
import { CHAINED, groupOf, instance, marker, resource, scalingGroup } from "../terraform/plans";

describe("a plan for server a", () => {
  const check = (...changes: ChangeJson[]) => inspect(groupOf(marker(CHAINED), ...changes), ["a"]);
  const deposed = (server: string, desired_capacity: number) =>
    scalingGroup(server, "delete", { deposed: "1", before: { desired_capacity } });

  test.each<[string, ChangeJson[]]>([
    ["replace a", [instance("a", "replace"), resource("replace", "aws_network_interface.a_main")]],
    ["retag b", [instance("b", "update")]],
    ["delete an empty deposed group", [deposed("b", 0)]],
    ["delete a's serving deposed group after its successor", [deposed("a", 1), scalingGroup("a", "replace first")]],
  ])("may %s", (_, changes) => expect(() => check(...changes)).not.toThrow());

  test.each<[string, ChangeJson, RegExp]>([
    ["replace b", instance("b", "replace"), /whose turn it is not:\n {2}replace module.proxy.aws_instance.b\n/],
    ["restart b", instance("b", "update", { after: { instance_type: "t3.large" } }), /whose turn it is not/],
    [
      "change anything outside the group",
      resource("update", "aws_subnet.a", { module_address: undefined }),
      /outside the group:\n {2}update aws_subnet.a\n/,
    ],
    ["delete the deposed group in which b still runs", deposed("b", 1), /still runs.*\n.*\.b \(deposed\)/],
  ])("may not %s", (_, change, message) => expect(() => check(change)).toThrow(message));
});

test("no plan may drop the addresses of more servers than the budget", () => {
  const changes = ["a", "b"].map((server) => resource("replace", `aws_eip_association.${server}_main`));
  expect(() => inspect(groupOf(marker(), ...changes), ["a", "b"])).toThrow("more than 1 of the servers");
  expect(() => inspect(groupOf(marker({ max_unavailable: 2 }), ...changes), ["a", "b"])).not.toThrow();
});

test.each<[string, ChangeJson[], string]>([
  ["replaces the network", [marker(), resource("replace", "aws_vpc.network")], "allow_all_at_once"],
  ["renames the group", [marker({}, { before: marker({ group: "old" }).change.after! })], "retire every server"],
])("a plan that %s is sent to terraform apply", (fault, changes, advice) => {
  expect(() => refuseOutage(groupOf(...changes))).toThrow(new RegExp(`${fault}[^]*${advice}`));
});

test("pending moves are sent to a refresh-only apply", () => {
  const group = groupOf(marker(), instance("a", "keep", { previous_address: "aws_instance.old" }));
  expect(() => refuseMoves(group)).toThrow(/aws_instance.old -> module.proxy.aws_instance.a\n.*-refresh-only/);
});

test("a server whose volume would go with its instance is up, but is not rolled", () => {
  const status = statusOf({ a: { instances: [{ id: "i-a", agent: "ready" }], deleteOnTermination: true } });
  expect(formatGroup(status, "eu-west-1")).toMatch(/1 of 1 up[^]*a: vol-a has DeleteOnTermination set/);
  expect(() => refuseLoss(status.servers)).toThrow(/DeleteOnTermination.*\n {2}vol-a of server a\n/);
});
