import { expect, test } from "@jest/globals";
import { renderModule, type Spec } from "../../src";

const BASE = { name: "g", instanceType: "t3.medium", servers: ["a"] } satisfies Spec;
const volumes = { data: { sizeGib: 1 } };
/** Without the agent, which is the same in every module. */
const textOf = (changes: Partial<Spec>): string =>
  [...renderModule({ ...BASE, ...changes })].flatMap(([path, text]) => (path.endsWith(".sh") ? [] : text)).join("\n");

test.each<[Partial<Spec>, string]>([
  [{ standby: "running", mode: "instance" }, "standby: This needs autoscaling mode"],
  [{ standby: "stopped", interfaces: { main: { deviceIndex: 0 } } }, "standby: This needs autoscaling mode"],
  [{ standby: "running", spot: true }, "no warm pool of Spot instances"],
  [{ hardFence: true }, "Only a volume waits for a hung instance"],
  [{ hardFence: true, volumes, mode: "instance" }, "hardFence: This needs autoscaling mode"],
  [{ fallbackInstanceTypes: ["m5.large"], mode: "instance" }, "fallbackInstanceTypes: This needs autoscaling mode"],
  [{ fallbackInstanceTypes: ["m5.large", "t3.medium"] }, "t3.medium is named twice"],
  [{ fallbackInstanceTypes: ["t3.micro"], interfaces: { one: {}, two: {} } }, "t3.micro holds 2 network interfaces"],
])("%j is refused", (changes, message) => expect(() => textOf(changes)).toThrow(message));

test.each<[string, Partial<Spec>]>([
  ["ec2:TerminateInstances", { hardFence: true }],
  ["7468", { standby: "running" }],
])("a module has %s only with %j", (word, changes) => {
  expect(textOf({ volumes })).not.toContain(word);
  expect(textOf({ volumes, ...changes })).toContain(word);
});

test("a spare can still delete its pool once standby has left the spec", () => {
  expect(textOf({})).toContain("autoscaling:DeleteWarmPool");
});

test("a spare may be of a fallback type", () => {
  expect(textOf({ standby: "running", fallbackInstanceTypes: ["m5.large"] })).toMatch(
    /mixed_instances_policy[^]*warm_pool/,
  );
});

test("a spec's own rule for the spare's port is not doubled", () => {
  const text = textOf({ standby: "running", ingress: [{ fromPort: 7468, toPort: 7468, members: true }] });
  expect(text.match(/resource "aws_vpc_security_group_ingress_rule"/g)).toHaveLength(1);
});
