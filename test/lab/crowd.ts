/** Other teams' resources, written straight into the world, so that thousands cost no call. */
import { ACCOUNT_ID, newId, REGION, type Cloud } from "./aws/cloud";
import type { Group, NetworkInterface } from "./world";

export interface CrowdOptions {
  interfaces?: number;
  /** Auto Scaling groups, which have no instances and never launch one. */
  groups?: number;
  /** The VPC of the interfaces. Default: one that no test uses. */
  vpcId?: string;
}

const ZONE = `${REGION}a`;

function strangersInterface(serial: number, vpcId: string, subnetId: string): NetworkInterface {
  const bytes = [serial >> 16, serial >> 8, serial].map((byte) => byte & 255);
  return {
    id: newId("eni"),
    mac: `06:00:00:${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join(":")}`,
    vpcId,
    subnetId,
    subnetCidr: "100.64.0.0/10",
    zone: ZONE,
    privateIps: [`100.${64 + bytes[0]!}.${bytes[1]}.${bytes[2]}`],
    ipv6s: [],
    securityGroupIds: [],
    sourceDestCheck: true,
    description: "",
    tags: { team: "strangers" },
    wantsPublicIp: false,
  };
}

function strangersGroup(serial: number, subnetId: string): Group {
  const name = `stranger-${serial}`;
  return {
    name,
    arn: `arn:aws:autoscaling:${REGION}:${ACCOUNT_ID}:autoScalingGroup:${serial}:autoScalingGroupName/${name}`,
    createdTime: new Date().toISOString(),
    min: 0,
    max: 0,
    desired: 0,
    template: { id: newId("lt"), version: "1" },
    subnetIds: [subnetId],
    zones: [ZONE],
    tags: { team: "strangers" },
    propagated: [],
    hooks: [],
    members: [],
    suspended: [],
    targetGroupArns: [],
    deleting: false,
    request: {},
  };
}

/** Returns the function that removes them. */
export function addCrowd(cloud: Cloud, { interfaces = 0, groups = 0, vpcId = newId("vpc") }: CrowdOptions): () => void {
  const { world } = cloud;
  const subnetId = newId("subnet");
  const serials = (length: number) => Array.from({ length }, () => cloud.next("stranger"));
  const theirInterfaces = serials(interfaces).map((serial) => strangersInterface(serial, vpcId, subnetId));
  const theirGroups = serials(groups).map((serial) => strangersGroup(serial, subnetId));
  for (const eni of theirInterfaces) world.interfaces.set(eni.id, eni);
  for (const group of theirGroups) world.groups.set(group.name, group);
  cloud.onChange();
  return () => {
    for (const { id } of theirInterfaces) world.interfaces.delete(id);
    for (const { name } of theirGroups) world.groups.delete(name);
    cloud.onChange();
  };
}
