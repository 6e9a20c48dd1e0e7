/** What a server is told, where the spec leaves it to Berth. */
import { expect, test } from "@jest/globals";
import { renderModule, type Spec } from "../../src";

const userDataOf = (more: Partial<Spec>) =>
  renderModule({ name: "g", instanceType: "m5.xlarge", servers: ["a"], ...more }).get("user-data.tf");
const PUBLIC = { elasticIp: true };

test.each<[Partial<Spec>, string]>([
  [{}, ""],
  [{ interfaces: { back: {}, front: PUBLIC, other: PUBLIC } }, "front"],
  [{ interfaces: { back: {}, front: PUBLIC }, mode: "instance" }, "front"],
  [{ interfaces: { front: PUBLIC, other: PUBLIC }, mode: "instance" }, ""],
  [{ interfaces: { back: {}, front: PUBLIC }, egressInterface: "back" }, "back"],
  [{ interfaces: { front: PUBLIC }, egressInterface: "eth0" }, ""],
])("%j sends by %j, where that is not eth0", (spec, name) => {
  expect(userDataOf(spec)).toContain(`"EGRESS_INTERFACE=${name}"`);
});

test("in instance mode, a file that names BERTH_PEERS has it filled in", () => {
  const filesOf = (content: string) => userDataOf({ mode: "instance", files: { "/etc/members": { content } } });
  expect(filesOf("echo $BERTH_PEERS")).toContain('"a=${aws_network_interface.a_main.private_ip}"');
  expect(filesOf("echo")).not.toContain("private_ip");
});
