import { createAddress, createInterface, tagged } from "../features/surroundings";
import { type Instance, interfacesOf, type Lab, type Network, type Params } from "../lab";

// Servers as people have them before they adopt, made without Terraform.

const LAST_YEAR = new Date(Date.now() - 365 * 86_400_000).toISOString();

export async function launch(lab: Lab, net: Network, params: Params, tags: Record<string, string> = {}) {
  const TagSpecification = [...tagged("instance", tags), ...(params.TagSpecification ?? [])];
  const request = { ImageId: net.images[0], InstanceType: "m5.large", MinCount: 1, MaxCount: 1 };
  const { instancesSet } = await lab.call("ec2", "RunInstances", { ...request, ...params, TagSpecification });
  const instance = lab.world.instances.get(instancesSet[0].instanceId)!;
  await lab.waitFor("the instance", () => instance.state === "running");
  return Object.assign(instance, { launchTime: LAST_YEAR });
}

export async function attach(lab: Lab, instance: Instance, NetworkInterfaceId: string, DeviceIndex: number) {
  await lab.call("ec2", "AttachNetworkInterface", { InstanceId: instance.id, NetworkInterfaceId, DeviceIndex });
  await lab.waitFor(
    "the attachment",
    () => lab.world.interfaces.get(NetworkInterfaceId)!.attachment?.state === "attached",
  );
}

/** An Auto Scaling group whose boot script has attached two tagged interfaces with Elastic IPs to each instance. */
export async function launchGroup(lab: Lab, net: Network, name: string, zone: number, size = 1): Promise<Instance> {
  const LaunchTemplateData = {
    ImageId: net.images[0],
    InstanceType: "m5.large",
    SecurityGroupId: [net.securityGroupId],
    UserData: btoa("#!/bin/sh\necho attach-eni"),
    BlockDeviceMapping: [{ DeviceName: "/dev/xvdf", Ebs: { VolumeSize: 20, DeleteOnTermination: true } }],
  };
  await lab.call("ec2", "CreateLaunchTemplate", { LaunchTemplateName: name, LaunchTemplateData });
  await lab.call("autoscaling", "CreateAutoScalingGroup", {
    AutoScalingGroupName: name,
    LaunchTemplate: { LaunchTemplateName: name },
    MinSize: size,
    MaxSize: size,
    VPCZoneIdentifier: net.privateSubnetIds[zone],
    Tags: [
      { Key: "Name", Value: name, PropagateAtLaunch: true },
      { Key: "Fleet", Value: name.replace(/-\d+$/, ""), PropagateAtLaunch: true },
    ],
  });
  const instance = await lab.waitFor("the group", () =>
    lab.instances({ Name: name }).find(({ state }) => state === "running"),
  );
  for (const index of [1, 2]) {
    const params = { SubnetId: net.subnetIds[zone], SecurityGroupId: [net.securityGroupId] };
    const NetworkInterfaceId = await createInterface(lab, params, { [`eni-${index}`]: name });
    await createAddress(lab, { NetworkInterfaceId });
    await attach(lab, instance, NetworkInterfaceId, index);
  }
  return instance;
}

/** What must never change: each lasting interface with its addresses and settings, and each data volume. */
export function identityOf(lab: Lab, instance: Instance): unknown {
  const addresses = [...lab.world.addresses.values()];
  return structuredClone({
    interfaces: interfacesOf(lab.world, instance.id)
      .slice(instance.tags["aws:autoscaling:groupName"] ? 1 : 0)
      .map(({ attachment, ...eni }) => ({
        ...eni,
        tags: undefined,
        deviceIndex: attachment!.deviceIndex,
        publicIps: addresses.filter((it) => it.association?.interfaceId === eni.id).map((it) => it.publicIp),
      })),
    volumes: lab
      .volumes()
      .filter(({ root, attachment }) => !root && attachment?.instanceId === instance.id)
      .map(({ attachment, ...volume }) => ({ ...volume, tags: undefined, device: attachment!.device })),
  });
}

/** The tags of everything in the lab, by id. */
export function allTags(lab: Lab): Record<string, Record<string, string>> {
  const { instances, interfaces, volumes, addresses } = lab.world;
  const all = [instances, interfaces, volumes, addresses].flatMap(
    (items) => [...items.values()] as { id: string; tags: Params }[],
  );
  return Object.fromEntries(all.map(({ id, tags }) => [id, { ...tags }]));
}
