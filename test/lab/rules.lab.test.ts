/** The rules that the lab adds to moto. A scenario that passes means little unless these refuse. */
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { Lab, type Network, type Params } from ".";

let lab: Lab;
let net: Network;

beforeAll(async () => {
  lab = await Lab.start({ sharedProvider: false, timing: { shutdown: 50, release: 50, relaunch: 50 } });
  net = await lab.network({ mapPublicIp: false });
});
afterAll(() => lab?.stop());

const ec2 = (action: string, params: Params) => lab.call("ec2", action, params);
const outcomeOf = (call: Promise<unknown>) => call.then(() => "ok").catch((error) => error.code);
const reaches = (id: string, state: string) =>
  lab.waitFor(`${id} to be ${state}`, () => lab.world.instances.get(id)!.state === state);

async function newInterface(SubnetId = net.subnetIds[0], more: Params = {}): Promise<string> {
  return (await ec2("CreateNetworkInterface", { SubnetId, ...more })).networkInterface.networkInterfaceId;
}

async function newInstance(more: Params = { SubnetId: net.subnetIds[0] }): Promise<string> {
  const { instancesSet } = await ec2("RunInstances", { ImageId: net.images[0], InstanceType: "t3.small", ...more });
  await reaches(instancesSet[0].instanceId, "running");
  return instancesSet[0].instanceId;
}

const attach = (NetworkInterfaceId: string, InstanceId: string, DeviceIndex = 1) =>
  outcomeOf(ec2("AttachNetworkInterface", { NetworkInterfaceId, InstanceId, DeviceIndex }));

test("a launch needs an image that exists, a root disk that holds it and a zone that offers the type", async () => {
  const ImageId = lab.image("large", { rootGib: 30 });
  const launch = (VolumeSize: number, InstanceType = "t3.small") => {
    const BlockDeviceMapping = [{ DeviceName: "/dev/xvda", Ebs: { VolumeSize } }];
    return outcomeOf(newInstance({ SubnetId: net.subnetIds[0], ImageId, InstanceType, BlockDeviceMapping }));
  };
  lab.world.notOffered.push({ type: "c5.large", zone: net.zones[0]! });
  const outcomes = [await launch(30), await launch(29), await launch(30, "c5.large")];
  await ec2("DeregisterImage", { ImageId });
  expect([...outcomes, await launch(30)]).toEqual([
    "ok",
    "InvalidBlockDeviceMapping",
    "Unsupported",
    "InvalidAMIID.NotFound",
  ]);
});

describe("an interface", () => {
  test("has one holder, which keeps it until it has terminated", async () => {
    const [eni, holder, other] = await Promise.all([newInterface(), newInstance(), newInstance()]);
    expect(await attach(eni, holder)).toBe("ok");
    const resume = lab.stickShutdown(holder);
    await ec2("TerminateInstances", { InstanceId: [holder] });

    const asPrimary = { NetworkInterface: [{ NetworkInterfaceId: eni, DeviceIndex: 0 }] };
    const attempts = [
      attach(eni, other),
      outcomeOf(newInstance(asPrimary)),
      outcomeOf(ec2("DeleteNetworkInterface", { NetworkInterfaceId: eni })),
    ];
    expect(await Promise.all(attempts)).toEqual(Array(3).fill("InvalidNetworkInterface.InUse"));

    resume();
    await lab.waitFor("the release", () => !lab.world.interfaces.get(eni)!.attachment);
    expect(await attach(eni, other)).toBe("ok");
  });

  test("needs the instance's zone, a free index and a free slot", async () => {
    const instance = await newInstance();

    expect(await attach(await newInterface(net.subnetIds[1]), instance)).toBe("InvalidParameterCombination");
    expect(await attach(await newInterface(), instance, 0)).toBe("InvalidParameterValue");
    for (const index of [1, 2]) expect(await attach(await newInterface(), instance, index)).toBe("ok");
    expect(await attach(await newInterface(), instance, 3)).toBe("AttachmentLimitExceeded");
  });

  test("cannot leave index 0, or take an address that is in use", async () => {
    const instance = await newInstance();
    const { attachment, privateIps } = lab.interfaces().find((eni) => eni.attachment?.instanceId === instance)!;

    expect(await outcomeOf(ec2("DetachNetworkInterface", { AttachmentId: attachment!.id, Force: true }))).toBe(
      "OperationNotPermitted",
    );
    expect(await outcomeOf(newInterface(net.subnetIds[0], { PrivateIpAddress: privateIps[0] }))).toBe(
      "InvalidIPAddress.InUse",
    );
  });
});

test("a volume has one holder, in its zone", async () => {
  const { volumeId: VolumeId } = await ec2("CreateVolume", { AvailabilityZone: net.zones[0], Size: 1 });
  const attachTo = async (SubnetId?: string) =>
    outcomeOf(ec2("AttachVolume", { VolumeId, InstanceId: await newInstance({ SubnetId }), Device: "/dev/sdf" }));

  expect(await attachTo(net.subnetIds[1])).toBe("InvalidVolume.ZoneMismatch");
  expect(await attachTo(net.subnetIds[0])).toBe("ok");
  expect(await attachTo(net.subnetIds[0])).toBe("VolumeInUse");
  expect(await outcomeOf(ec2("DeleteVolume", { VolumeId }))).toBe("VolumeInUse");
});

test("a public address holds the gateway, and the gateway holds the VPC", async () => {
  const VpcId = (await ec2("CreateVpc", { CidrBlock: "10.9.0.0/16" })).vpc.vpcId;
  const SubnetId = (await ec2("CreateSubnet", { VpcId, CidrBlock: "10.9.0.0/24" })).subnet.subnetId;
  const gateway = {
    VpcId,
    InternetGatewayId: (await ec2("CreateInternetGateway", {})).internetGateway.internetGatewayId,
  };
  const NetworkInterfaceId = await newInterface(SubnetId);
  const address = { NetworkInterfaceId, AllocationId: (await ec2("AllocateAddress", {})).allocationId };

  expect(await outcomeOf(ec2("AssociateAddress", address))).toBe("Gateway.NotAttached");
  await ec2("AttachInternetGateway", gateway);
  await ec2("AssociateAddress", address);
  expect(await outcomeOf(ec2("DetachInternetGateway", gateway))).toBe("DependencyViolation");
  expect(await outcomeOf(ec2("DeleteSubnet", { SubnetId }))).toBe("DependencyViolation");
  await ec2("DeleteNetworkInterface", { NetworkInterfaceId });
  await ec2("DeleteSubnet", { SubnetId });
  expect(await outcomeOf(ec2("DeleteVpc", { VpcId }))).toBe("DependencyViolation");
  await ec2("DetachInternetGateway", gateway);
  expect(await outcomeOf(ec2("DeleteVpc", { VpcId }))).toBe("ok");
});

describe("an Elastic IP", () => {
  const allocate = async (): Promise<string> => (await ec2("AllocateAddress", {})).allocationId;
  const holderOf = async (id: string) => (await ec2("DescribeAddresses", { AllocationId: [id] })).addressesSet[0];

  test("is held by its NAT gateway, which a second one fails on, until that is deleted", async () => {
    const AllocationId = await allocate();
    const create = async (SubnetId = net.subnetIds[0]) => {
      const { natGatewayId } = (await ec2("CreateNatGateway", { SubnetId, AllocationId })).natGateway;
      return (await ec2("DescribeNatGateways", { NatGatewayId: [natGatewayId] })).natGatewaySet[0];
    };
    const first = await create();
    const { publicIp, networkInterfaceId, associationId: AssociationId } = await holderOf(AllocationId);
    expect(first).toMatchObject({
      state: "available",
      natGatewayAddressSet: [{ allocationId: AllocationId, publicIp, networkInterfaceId }],
    });

    expect(await create()).toMatchObject({ state: "failed", failureCode: "Resource.AlreadyAssociated" });
    const attempts = [
      ec2("DisassociateAddress", { AssociationId }),
      ec2("AssociateAddress", { AllocationId, NetworkInterfaceId: await newInterface() }),
      ec2("ReleaseAddress", { AllocationId }),
    ];
    expect(await Promise.all(attempts.map(outcomeOf))).toEqual([
      "AuthFailure",
      "AuthFailure",
      "InvalidIPAddress.InUse",
    ]);

    await ec2("DeleteNatGateway", { NatGatewayId: first.natGatewayId });
    const VpcId = (await ec2("CreateVpc", { CidrBlock: "10.8.0.0/16" })).vpc.vpcId;
    const { subnetId } = (await ec2("CreateSubnet", { VpcId, CidrBlock: "10.8.0.0/24" })).subnet;
    expect(await create(subnetId)).toMatchObject({ state: "failed", failureCode: "Gateway.NotAttached" });
    expect(await outcomeOf(ec2("ReleaseAddress", { AllocationId }))).toBe("ok");
  });

  test("follows the instance that a request names, though the request also names the last one's interface", async () => {
    const [AllocationId, old, InstanceId] = await Promise.all([allocate(), newInstance(), newInstance()]);
    await ec2("AssociateAddress", { AllocationId, InstanceId: old });
    const { networkInterfaceId: NetworkInterfaceId } = await holderOf(AllocationId);
    await ec2("TerminateInstances", { InstanceId: [old] });
    await lab.waitFor("its interface to go", () => !lab.world.interfaces.has(NetworkInterfaceId));

    await ec2("AssociateAddress", { AllocationId, InstanceId, NetworkInterfaceId });
    expect(await holderOf(AllocationId)).toMatchObject({ instanceId: InstanceId });
  });
});

test("a launch hook holds an instance, and an unhealthy one is replaced while it is still there", async () => {
  const name = { AutoScalingGroupName: "hooked" };
  const hook = { LifecycleHookName: "launch" };
  await ec2("CreateLaunchTemplate", {
    LaunchTemplateName: "hooked",
    LaunchTemplateData: { ImageId: net.images[0], InstanceType: "t3.small" },
  });
  await lab.call("autoscaling", "CreateAutoScalingGroup", {
    ...name,
    MinSize: 1,
    MaxSize: 1,
    VPCZoneIdentifier: net.subnetIds[0],
    LaunchTemplate: { LaunchTemplateName: "hooked" },
    LifecycleHookSpecificationList: [{ ...hook, LifecycleTransition: "autoscaling:EC2_INSTANCE_LAUNCHING" }],
  });
  const group = lab.world.groups.get("hooked")!;
  const member = async (state: string) =>
    (await lab.waitFor(state, () => group.members.find((one) => one.state === state))).instanceId;
  const complete = (InstanceId: string, LifecycleActionResult: string) =>
    outcomeOf(
      lab.call("autoscaling", "CompleteLifecycleAction", { ...name, ...hook, InstanceId, LifecycleActionResult }),
    );

  const abandoned = await member("Pending:Wait");
  await complete(abandoned, "ABANDON");
  await reaches(abandoned, "terminated");
  const first = await member("Pending:Wait");
  await complete(first, "CONTINUE");
  expect(await member("InService")).toBe(first);
  expect(await complete(first, "CONTINUE")).toBe("ValidationError");

  lab.stickShutdown(first);
  lab.impair(first);
  expect(await member("Pending:Wait")).not.toBe(first);
  expect(lab.world.instances.get(first)!.state).toBe("shutting-down");

  // Deleting the group ends the hook, and does not pass it.
  const span = lab.mark();
  await lab.call("autoscaling", "DeleteAutoScalingGroup", { ...name, ForceDelete: true });
  await lab.waitFor("the terminations", () => group.members.every(({ state }) => state.startsWith("Terminating")));
  expect(span.events.filter(({ state }) => state === "InService")).toEqual([]);
});

test("a target group can be deleted while another's load balancer is", async () => {
  const elb = (action: string, params: Params) => lab.call("elasticloadbalancing", action, params);
  const { LoadBalancers } = await elb("CreateLoadBalancer", { Name: "going", Subnets: net.subnetIds });
  const TargetGroupArn = await lab.targetGroup({ vpcId: net.vpcId });
  const deletes = [
    elb("DeleteLoadBalancer", { LoadBalancerArn: LoadBalancers[0].LoadBalancerArn }),
    elb("DeleteTargetGroup", { TargetGroupArn }),
  ];

  expect(await Promise.all(deletes.map(outcomeOf))).toEqual(["ok", "ok"]);
});

test("a resource takes 50 tags, however many calls bring them", async () => {
  const tags = (from: number, to: number) =>
    Array.from({ length: to - from }, (_, n) => ({ Key: `k${from + n}`, Value: "v" }));
  const eni = await newInterface();
  const LaunchTemplateData = { ImageId: net.images[0], InstanceType: "t3.small" };
  await ec2("CreateLaunchTemplate", { LaunchTemplateName: "tagged", LaunchTemplateData });
  await lab.call("autoscaling", "CreateAutoScalingGroup", {
    AutoScalingGroupName: "tagged",
    LaunchTemplate: { LaunchTemplateName: "tagged" },
    MinSize: 0,
    MaxSize: 0,
    VPCZoneIdentifier: net.subnetIds[0],
  });
  const tagBoth = async (Tag: Params[]) => [
    await outcomeOf(ec2("CreateTags", { ResourceId: [eni], Tag })),
    await outcomeOf(
      lab.call("autoscaling", "CreateOrUpdateTags", { Tags: Tag.map((it) => ({ ...it, ResourceId: "tagged" })) }),
    ),
  ];

  expect([...(await tagBoth(tags(0, 25))), ...(await tagBoth(tags(25, 49)))]).toEqual(Array(4).fill("ok"));
  expect(await tagBoth(tags(49, 51))).toEqual(["TagLimitExceeded", "LimitExceeded"]);
  const held = [lab.world.interfaces.get(eni)!, lab.world.groups.get("tagged")!];
  expect(held.map((it) => Object.keys(it.tags).length)).toEqual([49, 49]);
  expect(await tagBoth(tags(48, 50))).toEqual(["ok", "ok"]);
});

test("a modification of a volume has to name a setting", async () => {
  const { volumeId: VolumeId } = await ec2("CreateVolume", { AvailabilityZone: net.zones[0], Size: 1 });
  expect(await outcomeOf(ec2("ModifyVolume", { VolumeId }))).toBe("InvalidParameterValue");
  expect(await outcomeOf(ec2("ModifyVolume", { VolumeId, Size: 2 }))).toBe("ok");
});
