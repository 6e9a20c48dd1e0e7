import { expect } from "@jest/globals";
import type { Spec } from "../../src";
import type { Lab, Network, Params } from "../lab";
import { Deployment, Hcl } from "../scenarios/deployment";

/** The three ways to run a server. Each has room for its interfaces on a t3.small, and not on a t3.micro. */
export const LAYOUTS = {
  autoscaling: { interfaces: { main: {}, back: {} } },
  pinned: { interfaces: { main: { deviceIndex: 0 }, back: {}, third: {} } },
  instance: { mode: "instance", interfaces: { main: {}, back: {}, third: {} } },
} satisfies Record<string, Partial<Spec>>;

/** A resource beside the module call. What it outputs is unknown in a plan that changes it. */
export const NEIGHBOUR = `variable "word" {
  default = ""
}
resource "terraform_data" "neighbour" {
  input = var.word
}
`;
export const LATE = new Hcl("terraform_data.neighbour.output");
export const AFTER_NEIGHBOUR = { depends_on: new Hcl("[terraform_data.neighbour]") };

let groups = 0;

/** A group of one server, a, that has not been applied yet. */
export function groupOf(
  { lab, net }: { lab: Lab; net: Network },
  spec: Partial<Spec>,
  inputs: Params = {},
): Deployment {
  return new Deployment(
    lab,
    { name: `g${++groups}`, instanceType: "t3.small", servers: ["a"], ...spec },
    { ami_id: net.images[0], subnet_ids: { a: net.subnetIds[0] }, vpc_id: net.vpcId, ...inputs },
    { "neighbour.tf": NEIGHBOUR },
  );
}

/** What Terraform says against a plan with these inputs, on one line. The inputs are taken back. */
export async function refusalOf(group: Deployment, inputs: Params = {}): Promise<string> {
  const { code, stderr } = await group.set(inputs).tf.tryPlan();
  group.set(Object.fromEntries(Object.keys(inputs).map((name) => [name, undefined])));
  expect(code).toBe(1);
  return stderr.replace(/\s+/g, " ");
}
