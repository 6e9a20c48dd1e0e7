/** A plan that would take down more servers than the budget allows is refused before anything changes. */
import { afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import type { Params } from "../lab";
import { Deployment, Hcl, subnetsFor, useLab } from "./deployment";

const shared = useLab();
const SERVERS = ["ash", "birch", "cedar"];
const MOVED = { ash: { main: "10.0.0.50" }, birch: { main: "10.0.1.50" } };

/** A value that Terraform learns only during the apply. */
function unknown(group: Deployment, value: unknown): Hcl {
  group.tf.write({ "late.tf": `resource "terraform_data" "late" {\n  input = ${JSON.stringify(value)}\n}\n` });
  return new Hcl("terraform_data.late.output");
}

/** Deploys three servers, and puts the arguments of the call back after each test. */
function useGroup(mode: Spec["mode"]): { group: Deployment; inputs: Params } {
  const deployed = {} as { group: Deployment; inputs: Params };
  beforeAll(async () => {
    const { lab, net } = shared;
    const unset = {
      private_ips: undefined,
      instance_type: undefined,
      environment: undefined,
      allow_all_at_once: undefined,
    };
    deployed.inputs = { ...unset, ami_id: net.images[0], subnet_ids: subnetsFor(net, SERVERS) };
    deployed.group = new Deployment(
      lab,
      { name: `guard-${mode}`, mode, instanceType: "t3.small", servers: SERVERS },
      deployed.inputs,
    );
    await deployed.group.tf.apply();
  });
  afterEach(() => void deployed.group.set(deployed.inputs).tf.write({ "late.tf": "" }));
  return deployed;
}

function testNewInterfaces(deployed: { group: Deployment }): void {
  test("new subnets for two servers are refused, known or not", async () => {
    const { group } = deployed;
    const [ash, birch] = shared.net.privateSubnetIds;
    const subnets = { ...subnetsFor(shared.net, SERVERS), ash, birch };

    expect(await expectRefusal(group.set({ subnet_ids: subnets }))).toContain("servers ash, birch of");
    expect(await expectRefusal(group.set({ subnet_ids: unknown(group, subnets) }))).toContain("berth roll");
  });

  // The provider plans an unknown address as an update, and Terraform stops it once it turns out to be a replacement.
  test("new addresses for two servers that are unknown at plan time change nothing, and are refused once known", async () => {
    const { group } = deployed;
    const span = shared.lab.mark();

    expect((await group.set({ private_ips: unknown(group, MOVED) }).tf.tryApply()).code).toBe(1);

    expect(span.writes).toEqual([]);
    expect(await expectRefusal(group)).toContain("servers ash, birch of");
  });
}

/** Resolves to the error. */
async function expectRefusal(group: Deployment): Promise<string> {
  const span = shared.lab.mark();
  const { code, stdout, stderr } = await group.tf.tryApply();
  expect(span.writes).toEqual([]);
  expect(stdout).not.toMatch(/Creating\.\.\.|Destroying\.\.\./);
  expect(code).toBe(1);
  return stderr.replace(/\s+/g, " ");
}

describe("in instance mode", () => {
  const deployed = useGroup("instance");

  test.each<[string, () => Params]>([
    ["a new image", () => ({ ami_id: shared.net.images[1] })],
    ["a new instance type", () => ({ instance_type: "t3.medium" })],
    ["a new value for the scripts", () => ({ environment: { LEVEL: "debug" } })],
  ])("%s is refused, with the servers and the way on", async (_, inputs) => {
    const error = await expectRefusal(deployed.group.set(inputs()));

    for (const part of [...SERVERS, "berth roll", "allow_all_at_once"]) expect(error).toContain(part);
  });

  test("an image that is unknown at plan time is refused", async () => {
    const { group } = deployed;

    expect(await expectRefusal(group.set({ ami_id: unknown(group, shared.net.images[1]) }))).toContain("berth roll");
  });

  testNewInterfaces(deployed);

  test("a larger budget lets two through, and not three", async () => {
    const { group } = deployed;
    group.regenerate({ rollout: { maxUnavailable: 2 } });

    // The third only has the new budget written to its tags.
    const changes = await group.set({ private_ips: MOVED }).changes("aws_instance");
    expect(Object.values(changes).sort()).toEqual(["delete,create", "delete,create", "update"]);
    await expectRefusal(group.set({ ami_id: shared.net.images[1] }));
    group.regenerate({ rollout: {} });
  });

  test("one server at a time goes through", async () => {
    const { group, inputs } = deployed;
    const [image, cedar] = [shared.net.images[1], group.server("cedar")];

    await group.set({ server_ami_ids: { ash: image } }).tf.apply();
    await group.set({ server_ami_ids: { ash: image, birch: image } }).tf.apply();
    expect(group.server("cedar")).toEqual(cedar);
    await group.set({ ami_id: image, server_ami_ids: undefined }).tf.apply();

    inputs.ami_id = image;
    expect(SERVERS.map((name) => group.server(name))).toMatchObject(
      SERVERS.map(() => ({ instance: { imageId: image }, whole: true })),
    );
  });

  test("the switch allows all at once, also on an unknown image, and turning it off changes no server", async () => {
    const { group, inputs } = deployed;
    const image = shared.net.images[2];

    await group.set({ ami_id: unknown(group, image), allow_all_at_once: true }).tf.apply();

    inputs.ami_id = image;
    expect(SERVERS.map((name) => group.server(name).instance?.imageId)).toEqual([image, image, image]);
    expect(await group.set(inputs).changes("aws_instance", "aws_network_interface")).toEqual({});
  });

  test("a destroy goes through while a refused change is pending", async () => {
    const { group } = deployed;
    await expectRefusal(group.set({ ami_id: shared.net.images[3] }));

    await group.tf.destroy();

    expect(shared.lab.instances({ "berth:group": "guard-instance" })).toEqual([]);
    expect(shared.lab.interfaces({ "berth:group": "guard-instance" })).toEqual([]);
  });
});

describe("in autoscaling mode", () => {
  const deployed = useGroup("autoscaling");

  test("a new image is planned as a roll, known or not", async () => {
    const { group } = deployed;
    const roll = Object.fromEntries(SERVERS.map((name) => [`aws_autoscaling_group.${name}`, "create,delete"]));

    for (const image of [shared.net.images[1], unknown(group, shared.net.images[1])]) {
      expect(await group.set({ ami_id: image }).changes("aws_autoscaling_group", "aws_network_interface")).toEqual(
        roll,
      );
    }
  });

  testNewInterfaces(deployed);

  test("a new address for one server goes through, and touches no other", async () => {
    const { group, inputs } = deployed;
    const others = () => ["ash", "cedar"].map((name) => group.server(name));
    const before = others();

    inputs.private_ips = { birch: MOVED.birch };
    await group.set(inputs).tf.apply();

    expect(group.server("birch")).toMatchObject({
      whole: true,
      identity: { interfaces: { main: { privateIps: [MOVED.birch.main] } } },
    });
    expect(others()).toEqual(before);
  });

  test("a destroy goes through while a refused change is pending", async () => {
    const { group } = deployed;
    await expectRefusal(group.set({ private_ips: { ash: MOVED.ash, cedar: { main: "10.0.2.50" } } }));

    await group.tf.destroy();

    expect(shared.lab.groups({ "berth:group": "guard-autoscaling" })).toEqual([]);
    expect(shared.lab.interfaces({ "berth:group": "guard-autoscaling" })).toEqual([]);
  });
});

test("a group of one just applies, also on an unknown image", async () => {
  const { lab, net } = shared;
  const spec: Spec = { name: "guard-one", mode: "instance", instanceType: "t3.small", servers: ["a"] };
  const group = new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) });
  await group.tf.apply();

  await group.set({ ami_id: unknown(group, net.images[1]) }).tf.apply();

  expect(group.server("a")).toMatchObject({ instance: { imageId: net.images[1] }, whole: true });
});
