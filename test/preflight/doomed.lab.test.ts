/** A change whose successor could never launch is refused while the server still runs. */
import { beforeAll, describe, expect, test } from "@jest/globals";
import { TerraformVariable } from "cdktf";
import { ServerGroup } from "../../src";
import { noise } from "../agent/noise";
import { type Deployment, MODES, useLab } from "../scenarios/deployment";
import { stackFile } from "../support/stack";
import { groupOf, LATE, LAYOUTS, refusalOf } from "./group";

const shared = useLab();

describe.each(MODES)("a running server in %s mode", (mode) => {
  let group: Deployment;
  beforeAll(async () => {
    group = groupOf(shared, { ...LAYOUTS[mode], rootVolume: { sizeGib: 10 } });
    await group.tf.apply();
  });
  const refusalOfImage = (a: string) => refusalOf(group, { server_ami_ids: { a } });

  test("has an empty plan", async () => expect(await group.changes()).toEqual({}));

  test("keeps from a type with too few interfaces", async () => {
    expect(await refusalOf(group, { instance_type: "t3.micro" })).toContain(
      "t3.micro holds 2 network interfaces, and server a needs 3",
    );
  });

  test("keeps from a mistyped type", async () => {
    expect(await refusalOf(group, { server_instance_types: { a: "t3.smal" } })).toMatch(
      /InvalidInstanceType.*t3\.smal/,
    );
  });

  test("keeps from a type that its zone lacks, and may stay on one", async () => {
    const { lab, net } = shared;
    lab.world.notOffered.push(...["t3.small", "c5.large"].map((type) => ({ type, zone: net.zones[0]! })));
    try {
      expect(await refusalOf(group, { instance_type: "c5.large" })).toContain("us-east-1a does not offer c5.large");
      expect(await group.changes()).toEqual({});
    } finally {
      lab.world.notOffered.length = 0;
    }
  });

  test("keeps from a type of another architecture", async () => {
    expect(await refusalOf(group, { instance_type: "t4g.small" })).toContain("is for x86_64, and t4g.small runs arm64");
  });

  test("keeps from a mistyped image", async () => {
    expect(await refusalOfImage("ami-0123456789abcdef0")).toMatch(/no results.*a_image_must_be_available/);
  });

  test("keeps from an image of another architecture, or too large for the root disk", async () => {
    const refusal = await refusalOfImage(shared.lab.image("other", { architecture: "arm64", rootGib: 11 }));
    expect(refusal).toContain("is for arm64, and t3.small runs x86_64");
    expect(refusal).toContain("needs a root disk of 11 GiB, and rootVolume.sizeGib is 10");
  });

  test("keeps from an image that the type cannot boot", async () => {
    const inputs = { server_ami_ids: { a: shared.lab.image("uefi", { bootMode: "uefi" }) }, instance_type: "t2.small" };
    expect(await refusalOf(group, inputs)).toContain("boots by uefi, which t2.small cannot");
  });

  test("keeps from a subnet in another zone", async () => {
    const elsewhere = shared.net.subnetIds[1];
    const inputs =
      mode === "instance"
        ? { interface_subnet_ids: { a: { back: elsewhere } } }
        : { boot_subnet_ids: { a: elsewhere } };
    expect(await refusalOf(group, inputs)).toContain(
      `Server a is in us-east-1a, and these subnets are not: ${elsewhere}`,
    );
  });

  test("keeps from too large an environment, also while the id of an interface is unknown", async () => {
    const moved = { interface_subnet_ids: { a: { back: shared.net.privateSubnetIds[0] } } };
    expect(await refusalOf(group, { ...moved, environment: { BIG: noise(20_000) } })).toContain(
      "over EC2's limit of 16 KB",
    );
  });
});

test("a pinned eth0 is not counted twice", async () => {
  const group = groupOf(shared, LAYOUTS.pinned);
  expect(await group.changes("aws_autoscaling_group")).toEqual({ "aws_autoscaling_group.a": "create" });
  expect(await refusalOf(group, { instance_type: "t3.micro" })).toContain("and server a needs 3.");
});

test("more addresses than an interface of the type holds are refused, wherever they are named", async () => {
  const { lab, net } = shared;
  const further = ["10.0.0.201", "10.0.0.202"];
  const { networkInterface } = await lab.call("ec2", "CreateNetworkInterface", {
    SubnetId: net.subnetIds[0],
    SecondaryPrivateIpAddressCount: 4,
  });
  const listed = { privateIp: "10.0.0.200", secondaryIps: further.slice(1) };
  const refusal = (main: object, own: object, inputs = {}) =>
    refusalOf(groupOf(shared, { interfaces: { main }, servers: { a: { interfaces: { main: own } } } }), {
      instance_type: "t3.micro",
      ...inputs,
    });

  expect(await refusal({ secondaryIpCount: 3 }, {})).toContain(
    "holds 2 IPv4 addresses an interface, and server a needs 4",
  );
  expect(await refusal({}, listed, { secondary_ips: { a: { main: further } } })).toContain("server a needs 3");
  expect(await refusal({}, { id: networkInterface.networkInterfaceId })).toContain("server a needs 5");
  expect(await refusal({ ipv6: true }, { ipv6Addresses: ["2001:db8::1", "2001:db8::2", "2001:db8::3"] })).toContain(
    "holds 2 IPv6 addresses an interface, and server a needs 3",
  );
});

test("a value that the plan does not know stops the apply before a successor is launched, and the next plan too", async () => {
  const { lab, net } = shared;
  const group = groupOf(shared, LAYOUTS.autoscaling);
  await group.tf.apply();
  const [before, span] = [group.server("a"), lab.mark()];

  const small = await group.set({ instance_type: LATE }).tf.tryApply({ vars: { word: "t3.micro" } });
  expect(small.stderr).toContain("t3.micro holds 2 network interfaces");
  const missing = await group.set({ instance_type: undefined, ami_id: LATE }).tf.tryApply({ vars: { word: "ami-0" } });
  expect(missing.stderr).toContain("a_image_must_be_available");
  expect(await refusalOf(group)).toContain("The image of server a was not found");
  expect(span.writes.map(({ action }) => action)).toEqual([]);
  expect(group.server("a")).toEqual(before);

  // The same id, now that there is such an image.
  lab.image("late", { id: "ami-0", rootDevice: "/dev/sda1" });
  await group.tf.apply();
  const { id, imageId } = group.server("a").instance!;
  const disks = lab.volumes().filter(({ attachment }) => attachment?.instanceId === id);
  expect([imageId, disks.map(({ attachment, encrypted }) => [attachment!.device, encrypted])]).toEqual([
    "ami-0",
    [["/dev/sda1", true]],
  ]);
  await group.tf.apply({ vars: { word: net.images[1] } });
  expect(await group.changes()).toEqual({});
});

test("a stack refuses the same, also of tokens", async () => {
  const { lab, net } = shared;
  const file = stackFile((stack) => {
    const variable = (name: string, value: string | number) => new TerraformVariable(stack, name, { default: value });
    new ServerGroup(stack, "g", {
      name: "stack",
      instanceType: variable("type", "t4g.small").stringValue,
      rootVolume: { sizeGib: variable("size", 7).numberValue },
      servers: ["a"],
      amiId: net.images[0],
      subnetIds: { a: net.subnetIds[0]! },
    });
  });
  const refusal = (await lab.workspace({ "main.tf.json": file }).tryPlan()).stderr.replace(/\s+/g, " ");
  expect(refusal).toContain("is for x86_64, and t4g.small runs arm64");
  expect(refusal).toContain("needs a root disk of 8 GiB, and rootVolume.sizeGib is 7");
});
