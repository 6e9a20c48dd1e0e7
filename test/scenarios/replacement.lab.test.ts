/** Replacing the instance of a server whose primary interface is pinned. */
import { beforeAll, describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { interfacesOf, type Span } from "../lab";
import { variants } from "../support/thorough";
import { caller, Deployment, Hcl, subnetsFor, useLab } from "./deployment";

const shared = useLab();

const STEPS: Record<string, string> = {
  DeregisterTargets: "deregister",
  StopInstances: "stop",
  DetachVolume: "detach",
  DetachNetworkInterface: "detach",
  TerminateInstances: "terminate",
  RunInstances: "launch",
  StartInstances: "start",
  AttachVolume: "attach",
  AttachNetworkInterface: "attach",
  RegisterTargets: "register",
};

/** The steps of a replacement in the order in which AWS saw them. Repeats count once; so does the last drain. */
function stepsOf(span: Span, only = /./): string[] {
  const calls = span.writes
    .filter(({ action }) => only.test(action))
    .map(({ seq, action }) => ({ seq, step: STEPS[action] }));
  const drained = span.events
    .filter(({ state }) => state === "removed")
    .slice(-1)
    .map(({ seq }) => ({ seq, step: "drained" }));
  return [...calls, ...drained]
    .sort((a, b) => a.seq - b.seq)
    .flatMap(({ step }) => step ?? [])
    .filter((step, i, steps) => step !== steps[i - 1]);
}

test("written the naive way, an image change takes the server apart and then fails", async () => {
  const { lab, net } = shared;
  const tf = lab.workspace({ "main.tf": caller("naive-licence-server") });
  await tf.apply({ vars: { ami_id: net.images[0], subnet_id: net.subnetIds[0] } });

  const span = lab.mark();
  const { code, stderr } = await tf.tryApply({ vars: { ami_id: net.images[1] } });

  expect(code).toBe(1);
  expect(stderr).toContain("InvalidNetworkInterface.InUse");
  expect(stepsOf(span).sort()).toEqual(["deregister", "detach", "launch"]);
});

const SPEC = {
  name: "licence",
  mode: "instance",
  instanceType: "t3.small",
  servers: ["a"],
  interfaces: { main: { elasticIp: true } },
  volumes: { data: { sizeGib: 1, mountPoint: "/srv" } },
  targets: { web: { port: 8080, type: "instance" }, licence: { port: 27000 } },
  drainSeconds: 2,
} satisfies Spec;

const callerWith = (vpcId: string): string => `
resource "aws_lb_target_group" "this" {
  for_each = { web = "instance", licence = "ip" }

  target_type          = each.value
  port                 = 8080
  protocol             = "HTTP"
  vpc_id               = "${vpcId}"
  deregistration_delay = 1

  lifecycle {
    create_before_destroy = true
  }
}

resource "terraform_data" "reads_the_outputs" {
  triggers_replace = [
    module.group.network_interface_ids,
    module.group.private_ips,
    module.group.public_ips,
    module.group.mac_addresses,
    module.group.volume_ids,
  ]

  lifecycle {
    create_before_destroy = true
  }
}`;

describe("our module, beside create-first target groups and a create-first reader of its outputs", () => {
  let group: Deployment;
  const registered = () => shared.lab.world.targets.filter(({ state }) => state !== "draining").map(({ id }) => id);

  beforeAll(async () => {
    const { lab, net } = shared;
    const inputs = {
      ami_id: net.images[0],
      subnet_ids: subnetsFor(net, ["a"]),
      target_group_arns: new Hcl("{ for name, group in aws_lb_target_group.this : name => group.arn }"),
    };
    group = new Deployment(lab, SPEC, inputs, { "caller.tf": callerWith(net.vpcId) });
    await group.tf.apply();
  });

  test("an image change runs in order and keeps the interface, MAC, addresses and volume", async () => {
    const { lab, net } = shared;
    const before = group.server("a");
    const outputs = await group.outputs();
    const span = lab.mark();

    await group.set({ ami_id: net.images[1] }).tf.apply();

    expect(stepsOf(span)).toEqual([
      "deregister",
      "drained",
      "stop",
      "detach",
      "terminate",
      "launch",
      "attach",
      "register",
    ]);
    expect(span.writes.filter(({ outcome }) => outcome !== "ok")).toEqual([]);
    const after = group.server("a");
    expect(after).toMatchObject({ instance: { imageId: net.images[1] }, identity: before.identity, whole: true });
    const { id, mac, privateIps, elasticIp } = after.identity.interfaces.main!;
    expect(registered().sort()).toEqual([privateIps[0], after.instance!.id]);
    expect(await group.outputs()).toEqual(outputs);
    expect(outputs).toMatchObject({
      network_interface_ids: { a: { main: id } },
      mac_addresses: { a: { main: mac } },
      private_ips: { a: { main: privateIps[0] } },
      public_ips: { a: { main: elasticIp ?? "an Elastic IP" } },
      volume_ids: { a: after.identity.volumes },
    });
    expect(await group.changes()).toEqual({});
  });

  test("a tag edit deregisters nothing", async () => {
    const before = group.server("a");
    const span = shared.lab.mark();

    await group.set({ tags: { team: "tools" } }).tf.apply();

    expect(stepsOf(span)).toEqual([]);
    expect(group.server("a")).toEqual(before);
    expect(shared.lab.instances({ team: "tools" })).toMatchObject([{ id: before.instance!.id }]);
  });

  test("a new instance type drains before the restart", async () => {
    const before = group.server("a");
    const span = shared.lab.mark();

    await group.set({ instance_type: "t3.medium" }).tf.apply();

    expect(stepsOf(span)).toEqual(["deregister", "drained", "stop", "start", "register"]);
    expect(group.server("a")).toEqual({ ...before, instance: { ...before.instance, type: "t3.medium" } });
  });

  test("adding a secondary interface replaces no instance", async () => {
    const before = group.server("a");
    const span = shared.lab.mark();

    await group.regenerate({ interfaces: { ...SPEC.interfaces, sync: {} } }).tf.apply();

    expect(stepsOf(span, /Instances$/).filter((step) => step !== "drained")).toEqual([]);
    const after = group.server("a");
    expect(after).toMatchObject(before);
    expect(Object.keys(after.identity.interfaces)).toEqual(["main", "sync"]);
  });

  test("changing the primary interface replaces the instance, and the rest of the identity stays", async () => {
    const before = group.server("a");
    const span = shared.lab.mark();

    await group.set({ private_ips: { a: { main: "10.0.0.27" } } }).tf.apply();

    const steps = stepsOf(span);
    expect(steps.slice(0, 2)).toEqual(["deregister", "drained"]);
    expect(steps.slice(-4)).toEqual(["terminate", "launch", "attach", "register"]);
    const after = group.server("a");
    const { main, sync } = before.identity.interfaces;
    expect(after.instance!.id).not.toBe(before.instance!.id);
    expect(after).toMatchObject({
      whole: true,
      identity: {
        interfaces: { main: { privateIps: ["10.0.0.27"], elasticIp: main!.elasticIp }, sync },
        volumes: before.identity.volumes,
      },
    });
    expect(registered().sort()).toEqual(["10.0.0.27", after.instance!.id]);
    expect(await group.changes()).toEqual({});
  });
});

test("an instance that is launched with all its interfaces has no lent address, and is replaced for any of them", async () => {
  const { lab, net } = shared;
  const instanceWith = (count: number) => ({
    "main.tf": `
resource "aws_network_interface" "this" {
  count     = ${count}
  subnet_id = "${net.subnetIds[0]}"
}

resource "aws_instance" "this" {
  ami           = "${net.images[0]}"
  instance_type = "t3.small"
  tags          = { Name = "at-launch" }

  dynamic "network_interface" {
    for_each = aws_network_interface.this
    content {
      device_index         = network_interface.key
      network_interface_id = network_interface.value.id
    }
  }
}`,
  });
  const tf = lab.workspace(instanceWith(2));
  await tf.apply();
  const [eth0, eth1] = interfacesOf(lab.world, lab.instances({ Name: "at-launch" })[0]!.id);
  const fate = async (count: number) => (await tf.write(instanceWith(count)).plan()).changes["aws_instance.this"];

  expect([eth0!.wantsPublicIp, eth0!.lentPublicIp]).toEqual([true, undefined]);
  expect([await fate(2), await fate(3)]).toEqual([undefined, "delete,create"]);
  await lab.call("ec2", "DetachNetworkInterface", { AttachmentId: eth1!.attachment!.id, Force: true });
  await lab.waitFor("the detach", () => !eth1!.attachment);
  expect(await fate(2)).toBe("delete,create");
});

describe("a caller who forces create-first on the module", () => {
  const createFirst = (argument: string) => `
resource "terraform_data" "caller" {
  ${argument}

  lifecycle {
    create_before_destroy = true
  }
}`;

  test.each(
    variants<[string, object, string]>(
      [["depends_on", {}, "depends_on = [module.group]"]],
      [["for_each", { for_each: new Hcl(`toset(["only"])`) }, "input = values(module.group)[*].private_ips"]],
    ),
  )("by %s gets an error before the server is touched, and can then go on", async (way, call, argument) => {
    const { lab, net } = shared;
    const spec = { ...SPEC, name: `forced-${way.replace("_", "-")}`, targets: { licence: { port: 27000 } } };
    const target_group_arns = { licence: await lab.targetGroup({ vpcId: net.vpcId }) };
    const inputs = { ...call, ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]), target_group_arns };
    const group = new Deployment(lab, spec, inputs, { "caller.tf": createFirst(argument) });
    await group.tf.apply();
    const before = group.server("a");
    const span = lab.mark();

    const { stderr } = await group.set({ ami_id: net.images[1] }).tf.tryApply();

    expect(stderr).toContain("InvalidNetworkInterface.InUse");
    expect(span.writes.map(({ action }) => action)).toEqual(["RunInstances"]);
    expect(group.server("a")).toEqual(before);

    // Terraform remembers the inherited order until an apply that replaces nothing.
    await group.set({ ami_id: net.images[0] }).tf.apply();
    await group.tf.write({ "caller.tf": "" }).apply();
    await group.set({ ami_id: net.images[1] }).tf.apply();
    expect(group.server("a")).toMatchObject({ ...before, instance: { imageId: net.images[1] } });
  });
});
