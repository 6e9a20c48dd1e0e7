import { expect, test } from "@jest/globals";
import { type Aws, AwsError } from "../../src/aws";
import { Halt } from "../../src/takedown/halt";
import type { Session } from "../../src/roll/session";
import { canTerminateFirst, planDrain, terminate } from "../../src/roll/terminate-first";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { type FakeServer, statusOf } from "../status/inventory";
import { groupOf, instance, marker, resource } from "../terraform/plans";

const ATTACHMENT = resource("replace", "aws_network_interface_attachment.a_sync", { server: "a" });
const serverOf = (more: FakeServer = {}) => statusOf({ a: { instances: [{ id: "i-a" }], ...more } }).servers[0]!;
const replaced = (before: object = {}) => instance("a", "replace", { before: { id: "i-a", ...before } });

test("an instance that would have an interface detached is terminated first", () => {
  expect(canTerminateFirst(groupOf(marker(), replaced(), ATTACHMENT), serverOf())).toBe(true);
});

test.each<[string, ChangeJson[], FakeServer]>([
  ["there is nothing to detach", [replaced()], {}],
  ["only the interface is replaced", [instance("a"), ATTACHMENT], {}],
  ["it has inherited create-first", [instance("a", "replace first"), ATTACHMENT], {}],
  ["the plan replaces another", [replaced({ id: "i-recorded" }), ATTACHMENT], {}],
  ["a Spot request would launch another", [replaced({ spot_instance_request_id: "sir-1" }), ATTACHMENT], {}],
  ["the plan adds a resource", [replaced(), ATTACHMENT, resource("create", "aws_eip.a_main", { server: "a" })], {}],
  ["AWS would delete a volume with it", [replaced(), ATTACHMENT], { deleteOnTermination: true }],
])("an instance is left to Terraform if %s", (_, resources, server) => {
  expect(canTerminateFirst(groupOf(marker(), ...resources), serverOf(server))).toBe(false);
});

test("there is no drain of its own where that would destroy something outside the group", async () => {
  const session = { plan: () => Promise.reject(new Halt("outside the group")) } as unknown as Session;
  const group = groupOf(marker(), replaced(), resource("replace", "time_sleep.a_drain", { server: "a" }));
  expect(await planDrain(session, group, "a")).toBeUndefined();
});

test("an instance that is protected is left to Terraform, with no wait", async () => {
  const lines: string[] = [];
  const aws = { ec2: { send: () => Promise.reject(new AwsError("OperationNotPermitted", "No.")) } } as unknown as Aws;
  await terminate({ aws, log: (line: string) => lines.push(line) } as unknown as Session, serverOf());
  expect(lines.at(-1)).toBe("a: AWS does not allow that, so Terraform detaches them");
});
