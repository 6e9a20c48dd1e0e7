import { randomBytes } from "node:crypto";
import { addressOf, interfacesOf, publicIpOf } from "../world";
import type { NetworkInterface, Params, Tags, World } from "../world";
import { ACCOUNT_ID, newId, type Actions, type Cloud } from "./cloud";
import { find, tagSet, tagsFor, type Filters } from "./describe";
import { ec2Page } from "./paging";
import { findSubnet, securityGroupsIn } from "./vpc";
import { list, refuse } from "./wire";

const toNumber = (ip: string): number => ip.split(".").reduce((sum, part) => sum * 256 + Number(part), 0);
const toAddress = (n: number): string => [24, 16, 8, 0].map((shift) => (n >>> shift) & 255).join(".");

/** The first four addresses of a subnet and its last are reserved. [VPC guide, subnet-sizing] */
function assignIp(cloud: Cloud, eni: NetworkInterface, wanted?: string): void {
  const [base, bits] = eni.subnetCidr.split("/") as [string, string];
  const first = toNumber(base) + 4;
  const count = 2 ** (32 - Number(bits)) - 5;
  const neighbours = [eni, ...cloud.world.interfaces.values()].filter(({ subnetId }) => subnetId === eni.subnetId);
  const taken = new Set(neighbours.flatMap(({ privateIps }) => privateIps));

  if (wanted && !(toNumber(wanted) >= first && toNumber(wanted) < first + count)) {
    refuse("InvalidParameterValue", `Address ${wanted} does not fall within the subnet's address range`);
  }
  if (wanted && taken.has(wanted))
    refuse("InvalidIPAddress.InUse", `The specified address ${wanted} is already in use.`);
  // Counts on from the middle and does not start over, so that no address stays the same by luck.
  for (let tries = 0; !wanted || taken.has(wanted); tries++) {
    if (tries > count) refuse("InsufficientFreeAddressesInSubnet", `${eni.subnetId} has no free address`);
    wanted = toAddress(first + ((Math.floor(count / 2) + cloud.next(eni.subnetId)) % count));
  }
  eni.privateIps.push(wanted);
}

function assignIpv6s(cloud: Cloud, eni: NetworkInterface, wanted: string[], count = 0): string[] {
  if (!wanted.length && !count) return [];
  const prefix =
    eni.subnetIpv6Cidr?.split("/")[0] ?? refuse("InvalidParameterValue", `${eni.subnetId} has no IPv6 block`);
  const added = [
    ...wanted,
    ...Array.from({ length: count }, () => prefix + (0x1000 + cloud.next("ipv6")).toString(16)),
  ];
  eni.ipv6s.push(...added);
  return added;
}

/** An interface from CreateNetworkInterface's or RunInstances' parameters. The caller puts it into the world. */
export async function buildInterface(cloud: Cloud, params: Params, tags: Tags): Promise<NetworkInterface> {
  const subnet = await findSubnet(cloud, params.SubnetId);
  const eni: NetworkInterface = {
    id: newId("eni"),
    mac: `02${randomBytes(5).toString("hex").replace(/../g, ":$&")}`,
    vpcId: subnet.vpcId,
    subnetId: subnet.subnetId,
    subnetCidr: subnet.cidrBlock,
    subnetIpv6Cidr: list(subnet.ipv6CidrBlockAssociationSet)[0]?.ipv6CidrBlock,
    zone: subnet.availabilityZone,
    privateIps: [],
    ipv6s: [],
    primaryIpv6: params.EnablePrimaryIpv6 === "true",
    securityGroupIds: await securityGroupsIn(cloud, subnet.vpcId, list(params.SecurityGroupId)),
    sourceDestCheck: true,
    description: params.Description ?? "",
    tags,
    // The subnet's setting is copied when the interface is made. [EC2 guide, using-eni]
    wantsPublicIp: (params.AssociatePublicIpAddress ?? subnet.mapPublicIpOnLaunch) === "true",
  };
  const given = list(params.PrivateIpAddresses);
  const primary = params.PrivateIpAddress ?? given.find(({ Primary }) => Primary === "true")?.PrivateIpAddress;
  assignIp(cloud, eni, primary);
  for (const { PrivateIpAddress } of given) if (PrivateIpAddress !== primary) assignIp(cloud, eni, PrivateIpAddress);
  for (let i = 0; i < Number(params.SecondaryPrivateIpAddressCount ?? 0); i++) assignIp(cloud, eni);
  const ipv6s = list(params.Ipv6Addresses).map(({ Ipv6Address }) => Ipv6Address);
  const automatic = subnet.assignIpv6AddressOnCreation === "true" && !ipv6s.length ? 1 : 0;
  assignIpv6s(cloud, eni, ipv6s, Number(params.Ipv6AddressCount ?? automatic));
  return eni;
}

export interface Limits {
  interfaces: number;
  addresses: number;
}

/** From moto's copy of AWS's own DescribeInstanceTypes. */
export async function limitsOf(cloud: Cloud, type: string): Promise<Limits> {
  const { instanceTypeSet } = await cloud.moto.call("ec2", "DescribeInstanceTypes", { InstanceType: [type] });
  const { maximumNetworkInterfaces, ipv4AddressesPerInterface } = instanceTypeSet[0].networkInfo;
  return { interfaces: Number(maximumNetworkInterfaces), addresses: Number(ipv4AddressesPerInterface) };
}

/** [EC2 errors: AttachmentLimitExceeded, PrivateIpAddressLimitExceeded] */
export function checkLimits(limits: Limits, enis: NetworkInterface[]): void {
  if (enis.length > limits.interfaces) {
    refuse("AttachmentLimitExceeded", `Interface count ${enis.length} exceeds the limit for the instance type`);
  }
  if (enis.some(({ privateIps }) => privateIps.length > limits.addresses)) {
    refuse("PrivateIpAddressLimitExceeded", "Number of private addresses will exceed limit.");
  }
}

export const privateDnsName = (ip: string): string => `ip-${ip.replaceAll(".", "-")}.ec2.internal`;
export const publicDnsName = (ip: string): string => `ec2-${ip.replaceAll(".", "-")}.compute-1.amazonaws.com`;

export function describeInterface(world: World, eni: NetworkInterface): Params {
  const { attachment } = eni;
  const association = (privateIp: string) => {
    const publicIp = publicIpOf(world, eni, privateIp);
    const address = addressOf(world, eni, privateIp);
    const ids = { allocationId: address?.id, associationId: address?.association!.id };
    return (
      publicIp && {
        publicIp,
        publicDnsName: publicDnsName(publicIp),
        ipOwnerId: address ? ACCOUNT_ID : "amazon",
        ...ids,
      }
    );
  };
  return {
    networkInterfaceId: eni.id,
    subnetId: eni.subnetId,
    vpcId: eni.vpcId,
    availabilityZone: eni.zone,
    description: eni.description,
    ownerId: ACCOUNT_ID,
    requesterManaged: false,
    status: attachment ? "in-use" : "available",
    macAddress: eni.mac,
    privateIpAddress: eni.privateIps[0],
    privateDnsName: privateDnsName(eni.privateIps[0]!),
    sourceDestCheck: eni.sourceDestCheck,
    groupSet: eni.securityGroupIds.map((groupId) => ({ groupId, groupName: groupId })),
    attachment: attachment && {
      attachmentId: attachment.id,
      instanceId: attachment.instanceId,
      instanceOwnerId: ACCOUNT_ID,
      deviceIndex: attachment.deviceIndex,
      networkCardIndex: 0,
      status: attachment.state,
      attachTime: attachment.time,
      deleteOnTermination: attachment.deleteOnTermination,
    },
    association: association(eni.privateIps[0]!),
    tagSet: tagSet(eni.tags) ?? [],
    privateIpAddressesSet: eni.privateIps.map((ip, i) => ({
      privateIpAddress: ip,
      privateDnsName: privateDnsName(ip),
      primary: i === 0,
      association: association(ip),
    })),
    ipv6AddressesSet: eni.ipv6s.map((ipv6Address, i) => ({ ipv6Address, isPrimaryIpv6: eni.primaryIpv6 && i === 0 })),
    ipv6Address: eni.primaryIpv6 ? eni.ipv6s[0] : undefined,
    interfaceType: "interface",
  };
}

const filters = (world: World): Filters<NetworkInterface> => ({
  "network-interface-id": (eni) => eni.id,
  "subnet-id": (eni) => eni.subnetId,
  "vpc-id": (eni) => eni.vpcId,
  "owner-id": () => ACCOUNT_ID,
  "availability-zone": (eni) => eni.zone,
  "group-id": (eni) => eni.securityGroupIds,
  "mac-address": (eni) => eni.mac,
  "private-ip-address": (eni) => eni.privateIps,
  "addresses.private-ip-address": (eni) => eni.privateIps,
  "association.public-ip": (eni) => eni.privateIps.map((ip) => publicIpOf(world, eni, ip)),
  "attachment.attachment-id": (eni) => eni.attachment?.id,
  "attachment.instance-id": (eni) => eni.attachment?.instanceId,
  "attachment.device-index": (eni) => eni.attachment?.deviceIndex,
  "attachment.delete-on-termination": (eni) => eni.attachment?.deleteOnTermination,
  "attachment.status": (eni) => eni.attachment?.state,
  "interface-type": () => "interface",
  "requester-id": () => undefined,
  description: (eni) => eni.description,
  status: (eni) => (eni.attachment ? "in-use" : "available"),
});

/** [EC2 API, DescribeNetworkInterfaces] */
const NARROWING = ["group-id", "mac-address", "private-dns-name", "private-ip-address", "subnet-id", "vpc-id"];

export const interfaceActions: Actions = {
  async CreateNetworkInterface(params, { cloud, world }) {
    const eni = await buildInterface(cloud, params, tagsFor("network-interface", params));
    world.interfaces.set(eni.id, eni);
    return { networkInterface: describeInterface(world, eni) };
  },

  DescribeNetworkInterfaces(params, { cloud, world }) {
    const narrowed = params.NetworkInterfaceId || list(params.Filter).some(({ Name }) => NARROWING.includes(Name));
    if (cloud.quirks.manyInterfaces && !narrowed && !params.MaxResults)
      refuse("OperationNotPermitted", "The request returns too many network interfaces. Use pagination or a filter.");
    const source = { items: world.interfaces, ids: params.NetworkInterfaceId, filters: filters(world) };
    const [enis, nextToken] = ec2Page(cloud, "DescribeNetworkInterfaces", params, source);
    return { networkInterfaceSet: enis.map((eni) => describeInterface(world, eni)), nextToken };
  },

  // [EC2 errors: InvalidNetworkInterface.InUse]
  DeleteNetworkInterface({ NetworkInterfaceId }, { cloud, world }) {
    const eni = find(world.interfaces, NetworkInterfaceId);
    if (eni.attachment) refuse("InvalidNetworkInterface.InUse", `Network interface '${eni.id}' is currently in use.`);
    for (const ip of eni.privateIps) delete addressOf(world, eni, ip)?.association;
    world.interfaces.delete(eni.id);
    cloud.event("interface", eni.id, "deleted");
    return { return: true };
  },

  // [EC2 guide, best-practices-for-configuring-network-interfaces; EC2 errors; cilium/cilium#42512 for the index]
  async AttachNetworkInterface({ NetworkInterfaceId, InstanceId, DeviceIndex }, { cloud, world }) {
    const instance = find(world.instances, InstanceId);
    const limits = await limitsOf(cloud, instance.type);
    const eni = find(world.interfaces, NetworkInterfaceId);
    const attached = interfacesOf(world, instance.id);
    if (!DeviceIndex) refuse("MissingParameter", "The request must contain the parameter deviceIndex");
    if (instance.state !== "running" && instance.state !== "stopped") {
      refuse("IncorrectInstanceState", `The instance '${instance.id}' is not in a valid state for this operation.`);
    }
    if (eni.attachment) refuse("InvalidNetworkInterface.InUse", `Interface: [${eni.id}] in use.`);
    if (eni.zone !== instance.zone) {
      refuse(
        "InvalidParameterCombination",
        "You may not attach a network interface to an instance if they are not in the same availability zone",
      );
    }
    if (attached.some(({ attachment }) => attachment!.deviceIndex === Number(DeviceIndex))) {
      refuse(
        "InvalidParameterValue",
        `Instance '${instance.id}' already has an interface attached at device index '${DeviceIndex}'.`,
      );
    }
    checkLimits(limits, [...attached, eni]);
    return {
      attachmentId: cloud.hosts.get(instance.id)!.attachInterface(eni, Number(DeviceIndex)),
      networkCardIndex: 0,
    };
  },

  // [EC2 guide, using-eni: the primary never detaches; EC2 errors: InvalidAttachmentID.NotFound]
  DetachNetworkInterface({ AttachmentId, Force }, { cloud, world }) {
    const eni = [...world.interfaces.values()].find(({ attachment }) => attachment && attachment.id === AttachmentId);
    if (!eni?.attachment)
      refuse("InvalidAttachmentID.NotFound", `Interface attachment '${AttachmentId}' does not exist.`);
    if (eni.attachment.deviceIndex === 0) {
      refuse(
        "OperationNotPermitted",
        "The network interface at device index 0 and networkCard index 0 cannot be detached.",
      );
    }
    cloud.hosts.get(eni.attachment.instanceId)!.detachInterface(eni, Force === "true");
    return { return: true };
  },

  async ModifyNetworkInterfaceAttribute(params, { cloud, world }) {
    const eni = find(world.interfaces, params.NetworkInterfaceId);
    if (params.SourceDestCheck) eni.sourceDestCheck = params.SourceDestCheck.Value === "true";
    if (params.EnablePrimaryIpv6 === "true") eni.primaryIpv6 = true;
    if (params.Description) eni.description = params.Description.Value ?? "";
    if (params.SecurityGroupId) eni.securityGroupIds = await securityGroupsIn(cloud, eni.vpcId, params.SecurityGroupId);
    if (params.Attachment) {
      const { AttachmentId, DeleteOnTermination } = params.Attachment;
      if (!eni.attachment || eni.attachment.id !== AttachmentId) {
        refuse("InvalidAttachmentID.NotFound", `Interface attachment '${AttachmentId}' does not exist.`);
      }
      eni.attachment.deleteOnTermination = DeleteOnTermination === "true";
    }
    return { return: true };
  },

  async AssignPrivateIpAddresses(params, { cloud, world }) {
    const eni = find(world.interfaces, params.NetworkInterfaceId);
    const holder = eni.attachment && find(world.instances, eni.attachment.instanceId);
    const limits = holder && (await limitsOf(cloud, holder.type));
    const grown = { ...eni, privateIps: [...eni.privateIps] };
    for (const ip of list(params.PrivateIpAddress)) assignIp(cloud, grown, ip);
    for (let i = 0; i < Number(params.SecondaryPrivateIpAddressCount ?? 0); i++) assignIp(cloud, grown);
    if (limits) checkLimits(limits, [grown]);
    const added = grown.privateIps.slice(eni.privateIps.length);
    eni.privateIps.push(...added);
    return { networkInterfaceId: eni.id, assignedPrivateIpAddressesSet: added.map((ip) => ({ privateIpAddress: ip })) };
  },

  UnassignPrivateIpAddresses({ NetworkInterfaceId, PrivateIpAddress }, { world }) {
    const eni = find(world.interfaces, NetworkInterfaceId);
    const ips = list<string>(PrivateIpAddress);
    if (ips.includes(eni.privateIps[0]!)) refuse("InvalidParameterValue", "The primary address cannot be unassigned");
    for (const ip of ips) delete addressOf(world, eni, ip)?.association;
    eni.privateIps = eni.privateIps.filter((ip) => !ips.includes(ip));
    return { return: true };
  },

  AssignIpv6Addresses({ NetworkInterfaceId, Ipv6Addresses, Ipv6AddressCount }, { cloud, world }) {
    const eni = find(world.interfaces, NetworkInterfaceId);
    const added = assignIpv6s(cloud, eni, list(Ipv6Addresses), Number(Ipv6AddressCount ?? 0));
    return { networkInterfaceId: eni.id, assignedIpv6Addresses: added };
  },

  UnassignIpv6Addresses({ NetworkInterfaceId, Ipv6Addresses }, { world }) {
    const eni = find(world.interfaces, NetworkInterfaceId);
    eni.ipv6s = eni.ipv6s.filter((ip) => !list(Ipv6Addresses).includes(ip));
    return { networkInterfaceId: eni.id, unassignedIpv6Addresses: Ipv6Addresses };
  },
};
