import type { Instance, NetworkInterface, Params, Tags, Volume } from "../world";
import type { Cloud } from "./cloud";
import { find, tagsFor } from "./describe";
import { Host } from "./host";
import { buildInterface, checkLimits, limitsOf } from "./interfaces";
import { checkCapacity, checkOffered } from "./offerings";
import { buildVolume } from "./volumes";
import { list, refuse } from "./wire";

/** The limit counts bytes before base64. [EC2 guide, instancedata-add-user-data] */
export function checkUserData(base64 = ""): void {
  if (Buffer.from(base64, "base64").length > 16384)
    refuse("InvalidParameterValue", "User data is limited to 16384 bytes");
}

export async function profileArn(cloud: Cloud, profile?: Params): Promise<string | undefined> {
  const name = profile?.Name || profile?.Arn?.split("/").at(-1);
  if (!name) return undefined;
  const reply = await cloud.moto.query("iam", "GetInstanceProfile", { InstanceProfileName: name });
  if (reply.errorCode)
    refuse(
      "InvalidParameterValue",
      `Value (${name}) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name`,
    );
  return reply.tree().InstanceProfile.Arn;
}

async function resolveImage(cloud: Cloud, id: string): Promise<string> {
  const Name = /^resolve:ssm:(.*)/.exec(id)?.[1];
  return Name ? (await cloud.moto.call("ssm", "GetParameter", { Name })).Parameter.Value : id;
}

/** [EC2 API, RunInstances and InstanceNetworkInterfaceSpecification] */
function interfaceSpecs(request: Params): Params[] {
  const { SubnetId, SecurityGroupId, PrivateIpAddress, Ipv6AddressCount, NetworkInterface: specs } = request;
  if (!specs) return [{ DeviceIndex: "0", SubnetId, SecurityGroupId, PrivateIpAddress, Ipv6AddressCount }];
  const invalid = (detail: string) => refuse("InvalidParameterCombination", detail);
  if (SubnetId || SecurityGroupId || PrivateIpAddress) {
    invalid(
      "Network interfaces and an instance-level subnet, address or security groups may not be specified on the same request",
    );
  }
  for (const spec of specs) {
    if (spec.NetworkInterfaceId && spec.DeleteOnTermination === "true")
      invalid("An existing network interface cannot be deleted on termination");
    if (spec.AssociatePublicIpAddress === "true" && (specs.length > 1 || spec.NetworkInterfaceId)) {
      invalid("The associatePublicIPAddress parameter needs a single, new network interface");
    }
  }
  return specs;
}

/** Starts one instance from RunInstances' parameters, or refuses and leaves nothing behind. */
export async function launch(cloud: Cloud, request: Params, moreTags: Tags = {}): Promise<Instance> {
  const { world } = cloud;
  checkUserData(request.UserData);
  const type = request.InstanceType ?? "m1.small";
  const image = find(world.images, await resolveImage(cloud, request.ImageId));
  const limits = await limitsOf(cloud, type);
  const profile = await profileArn(cloud, request.IamInstanceProfile);
  const specs = interfaceSpecs(request);
  const enis: NetworkInterface[] = [];
  for (const spec of specs) {
    const id = spec.NetworkInterfaceId;
    enis.push(
      id ? find(world.interfaces, id) : await buildInterface(cloud, spec, tagsFor("network-interface", request)),
    );
  }

  // [terraform-provider-aws#27513]
  const held = enis.find(({ attachment }) => attachment);
  if (held) refuse("InvalidNetworkInterface.InUse", `Interface: [${held.id}] in use.`);
  const zone = request.Placement?.AvailabilityZone || enis[0]!.zone;
  if (enis.some((eni) => eni.zone !== zone))
    refuse("InvalidParameterCombination", `A network interface is not in ${zone}`);
  checkLimits(limits, enis);
  checkOffered(world, type, zone);
  checkCapacity(world, type, zone);

  const mappings = list(request.BlockDeviceMapping).filter(({ Ebs }) => Ebs);
  if (!mappings.some(({ DeviceName }) => DeviceName === image.rootDevice))
    mappings.push({ DeviceName: image.rootDevice, Ebs: {} });
  const volumes = mappings.map(({ DeviceName, Ebs }): Volume => {
    const root = DeviceName === image.rootDevice;
    // [EC2 API, EbsBlockDevice: "the volume size must be equal to or larger than the snapshot size"]
    if (root && Number(Ebs.VolumeSize) < image.rootGib)
      refuse("InvalidBlockDeviceMapping", `Volume of size ${Ebs.VolumeSize}GB is smaller than the image's snapshot`);
    return {
      ...buildVolume(world, root ? { VolumeSize: image.rootGib, ...Ebs } : Ebs, zone, tagsFor("volume", request)),
      root,
    };
  });

  const instance: Instance = {
    id: cloud.newInstanceId(),
    state: "pending",
    type,
    imageId: image.id,
    zone,
    launchTime: cloud.now(),
    tags: { ...tagsFor("instance", request), ...moreTags },
    userData: request.UserData ?? "",
    profileArn: profile,
    console: "",
    impaired: false,
    request: { ...request },
  };
  const host = new Host(cloud, instance);
  world.instances.set(instance.id, instance);
  cloud.hosts.set(instance.id, host);
  enis.forEach((eni, i) => {
    const { DeviceIndex = 0, NetworkInterfaceId, DeleteOnTermination } = specs[i]!;
    world.interfaces.set(eni.id, eni);
    host.attachInterface(eni, Number(DeviceIndex), {
      deleteOnTermination: !NetworkInterfaceId && DeleteOnTermination !== "false",
    });
  });
  volumes.forEach((volume, i) => {
    const { DeviceName, Ebs } = mappings[i];
    world.volumes.set(volume.id, volume);
    host.attachVolume(volume, DeviceName, { deleteOnTermination: Ebs.DeleteOnTermination !== "false" });
  });
  host.start();
  return instance;
}
