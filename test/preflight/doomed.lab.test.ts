/** A change whose successor could never launch is refused while the server still runs. */
import { beforeAll, describe, expect, test } from "@jest/globals";
import { TerraformVariable } from "cdktf";
import { ServerGroup } from "../../src";
import { noise } from "../agent/noise";
import { type Deployment, MODES, useLab } from "../scenarios/deployment";
import { variants } from "../support/thorough";
import { stackFile } from "../support/stack";
import { groupOf, LATE, LAYOUTS, refusalOf } from "./group";

const shared = useLab();

describe.each(MODES)("a running server in %s mode", (mode) => {
  let group: Deployment;
  beforeAll(async () => {
    group = groupOf(shared, { ...LAYOUTS[mode], rootVolume: { sizeGib: 10 }, start: "true" });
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

  test("keeps from too large an environment without printing it", async () => {
    const BIG = noise(20_000);
    const refusal = await refusalOf(group, { environment: { BIG } });
    expect(refusal).toContain("over EC2's limit of 16 KB");
    expect(refusal.length).toBeLessThan(2000);
  });

  test("keeps from a value that Linux would not pass to a script", async () => {
    // With `X=` and the closing NUL, these are the kernel's 131,072 bytes.
    const X = `${"é".repeat(65_534)}a`;
    const refusal = await refusalOf(group, { environment: { X }, server_environment: { a: { XY: X } } });
    expect(refusal).toMatch(/is "XY".*128 KB/);
    expect(refusal.length).toBeLessThan(2000);
  });

  test("keeps from an address that is not for use in the interface's own subnet", async () => {
    const private_ips = { a: { main: "10.0.99.9", back: "10.0.0.9" } };
    const interface_subnet_ids = { a: { back: shared.net.privateSubnetIds[0] } };
    const refusal = await refusalOf(group, { private_ips, interface_subnet_ids });
    expect(refusal).toContain("Interface main of server a cannot have 10.0.99.9 in 10.0.0.0/24");
    expect(refusal).toContain("Interface back of server a cannot have 10.0.0.9 in 10.0.10.0/24");
  });
});

describe.each(variants(["autoscaling"], ["instance"]))("a running server with further addresses in %s mode", (mode) => {
  const addresses = (count: number) =>
    Array.from({ length: count }, (_, index) => `10.0.0.${(mode === "instance" ? 20 : 40) + index}`);
  const listing = (count: number) => {
    const [privateIp, ...secondaryIps] = addresses(count);
    return { a: { interfaces: { fixed: { privateIp, secondaryIps } } } };
  };
  let group: Deployment;
  beforeAll(async () => {
    group = groupOf(shared, { mode, interfaces: { fixed: {} }, servers: listing(3) });
    await group.tf.apply();
  });

  test("keeps from a type too small for those that the spec has ceased to name", async () => {
    group.regenerate({ servers: ["a"], instanceType: "t3.nano" });
    expect(await refusalOf(group)).toContain(
      "t3.nano holds 2 IPv4 addresses an interface, and fixed of server a has 3",
    );
  });

  test("gets a larger type first, and then more of them than the old type holds", async () => {
    group.regenerate({ servers: listing(5), instanceType: "t3.large" });
    expect(await refusalOf(group)).toMatch(/still runs on t3.small, which holds 4 IPv4 .* Change the type first/);

    await group.regenerate({ servers: listing(4) }).tf.apply();
    await group.regenerate({ servers: listing(5) }).tf.apply();
    expect(group.server("a").identity.interfaces.fixed!.privateIps).toEqual(addresses(5));
    expect(await group.changes()).toEqual({});
  });

  test("may lose them and get a smaller type at once", async () => {
    const servers = { a: { interfaces: { fixed: { privateIp: addresses(1)[0] } } } };
    await group.regenerate({ servers, instanceType: "t3.nano" }).tf.apply();
    expect(group.server("a")).toMatchObject({ whole: true, instance: { type: "t3.nano" } });
  });
});

test("a count of addresses that is removed still counts, and may grow with the type where the instance goes first", async () => {
  const group = groupOf(shared, { mode: "instance", interfaces: { main: { secondaryIpCount: 3 } } });
  await group.tf.apply();
  group.regenerate({ instanceType: "t3.nano", interfaces: { main: {} } });
  expect(await refusalOf(group)).toContain("and main of server a has 4");

  group.regenerate({ instanceType: "t3.large", interfaces: { main: { secondaryIpCount: 8 } } });
  expect(await refusalOf(group)).toContain("Change the type first");
  await group.set({ ami_id: shared.net.images[1] }).tf.apply();
  expect(group.server("a").identity.interfaces.main!.privateIps).toHaveLength(9);
});

test("an IPv6 address is judged by its subnet too, however it is spelt", async () => {
  const net = await shared.lab.network({ cidr: "10.9.0.0/16", ipv6: true });
  const { subnetSet } = await shared.lab.call("ec2", "DescribeSubnets", { SubnetId: [net.subnetIds[0]] });
  const prefix = subnetSet[0].ipv6CidrBlockAssociationSet[0].ipv6CidrBlock.split("/")[0];
  const servers = { a: { interfaces: { main: { ipv6Addresses: [`${prefix}4`, `${prefix}0003`, "2001:db8::9"] } } } };
  const group = groupOf({ ...shared, net }, { interfaces: { main: { ipv6: true } }, servers });
  expect(await refusalOf(group)).toContain(`cannot have ${prefix}0003, 2001:db8::9 in ${prefix}/64`);
});

test("the subnets of network refuse an address before they exist", async () => {
  const network = { cidr: "10.7.0.0/16", subnets: { a: { zone: "a", index: 1 } } };
  const servers = { a: { interfaces: { main: { privateIp: "10.7.1.10" } } } };
  const group = groupOf(shared, { network, servers }, { subnet_ids: undefined, vpc_id: undefined });
  expect(await refusalOf(group, { vpc_cidr: "10.8.0.0/16" })).toContain("cannot have 10.7.1.10 in 10.8.1.0/24");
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
