/**
 * What the lab knows of the resources whose life cycle it models. Plain data, linked by id, so that a copy serves
 * as the past for a stale read. Tests may read it (`lab.world`); they change it through the API.
 */
import type { Signals, Stack } from "./aws/stacks";
export interface World {
  instances: Map<string, Instance>;
  interfaces: Map<string, NetworkInterface>;
  volumes: Map<string, Volume>;
  snapshots: Map<string, Snapshot>;
  addresses: Map<string, Address>;
  images: Map<string, Image>;
  templates: Map<string, LaunchTemplate>;
  /** Auto Scaling groups, by name. */
  groups: Map<string, Group>;
  activities: Activity[];
  targets: Target[];
  /** By name. */
  alarms: Map<string, Alarm>;
  /** What PutMetricData has stored, in the order of its arrival. */
  metrics: MetricSample[];
  stacks: Stack[];
  signals: Signals;
  encryption: Encryption;
  /** Every zone offers every instance type but these. */
  notOffered: { type: string; zone: string }[];
  /** These are offered, but none is left. */
  noCapacity: { type: string; zone: string }[];
}

export type Tags = Record<string, string>;

/** A Query request's parameters as a tree: `Tag.1.Key=a` is `{ Tag: [{ Key: "a" }] }`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the shape differs with every action
export type Params = Record<string, any>;

export type InstanceState = "pending" | "running" | "stopping" | "stopped" | "shutting-down" | "terminated";
export type AttachmentState = "attaching" | "attached" | "detaching" | "busy";

export interface Instance {
  id: string;
  state: InstanceState;
  type: string;
  imageId: string;
  zone: string;
  launchTime: string;
  tags: Tags;
  /** Base64, as it was sent. */
  userData: string;
  profileArn?: string;
  console: string;
  /** Fails its status checks. */
  impaired: boolean;
  impairedAt?: number;
  /** What EC2 has scheduled for it, as DescribeInstanceStatus shows that. */
  events?: { code: string; description: string; notBefore: string }[];
  /** The console as it stood at the last change of state. */
  postedConsole?: string;
  /** The RunInstances request, for the settings that the lab only echoes. */
  request: Params;
}

export interface NetworkInterface {
  id: string;
  mac: string;
  vpcId: string;
  subnetId: string;
  subnetCidr: string;
  subnetIpv6Cidr?: string;
  zone: string;
  /** The primary address comes first. */
  privateIps: string[];
  ipv6s: string[];
  /** Whether the first IPv6 address is marked as primary. */
  primaryIpv6?: boolean;
  securityGroupIds: string[];
  sourceDestCheck: boolean;
  description: string;
  tags: Tags;
  /** Whether an instance that boots on this interface is lent a public address, and the one that it has now. */
  wantsPublicIp: boolean;
  lentPublicIp?: string;
  attachment?: {
    id: string;
    instanceId: string;
    deviceIndex: number;
    state: AttachmentState;
    deleteOnTermination: boolean;
    time: string;
  };
}

export interface Volume {
  id: string;
  zone: string;
  sizeGib: number;
  type: string;
  iops?: number;
  throughput?: number;
  encrypted: boolean;
  kmsKeyId?: string;
  snapshotId?: string;
  createTime: string;
  tags: Tags;
  /** A root disk, which the hypervisor never hears of. */
  root: boolean;
  /** Since when it cannot complete I/O. */
  impairedAt?: number;
  attachment?: {
    instanceId: string;
    device: string;
    state: AttachmentState;
    deleteOnTermination: boolean;
    time: string;
  };
}

export interface Snapshot {
  id: string;
  volumeId: string;
  sizeGib: number;
  encrypted: boolean;
  kmsKeyId?: string;
  description: string;
  startTime: string;
  tags: Tags;
}

export interface Address {
  /** The allocation id. */
  id: string;
  publicIp: string;
  tags: Tags;
  association?: { id: string; interfaceId: string; privateIp: string };
}

export interface Image {
  id: string;
  name: string;
  architecture: string;
  rootDevice: string;
  /** The size of the root device's snapshot. */
  rootGib: number;
  bootMode?: string;
  /** Amazon's, not the account's own. */
  isPublic?: boolean;
  tags: Tags;
}

/** Every region has such images, and every account sees them. [Amazon Linux 2023 guide, "AL2023 on Amazon EC2"] */
const AMAZON_LINUX: Image = {
  id: "ami-0a1a2023000000000",
  name: "al2023-ami-minimal-2023.9.20251208.0-kernel-6.1-x86_64",
  architecture: "x86_64",
  rootDevice: "/dev/xvda",
  rootGib: 2,
  isPublic: true,
  tags: {},
};

export interface LaunchTemplate {
  id: string;
  name: string;
  createTime: string;
  defaultVersion: number;
  /** Version n is at index n - 1. */
  versions: { description?: string; data: Params }[];
  tags: Tags;
}

export interface Group {
  name: string;
  arn: string;
  createdTime: string;
  min: number;
  max: number;
  desired: number;
  template: { id: string; version: string };
  subnetIds: string[];
  zones: string[];
  tags: Tags;
  /** The keys of the tags that instances inherit. */
  propagated: string[];
  hooks: Hook[];
  /** Without those of the warm pool. */
  members: Member[];
  pool?: WarmPool;
  suspended: string[];
  targetGroupArns: string[];
  deleting: boolean;
  /** The create and update requests, merged, for the settings that the lab only echoes. */
  request: Params;
}

export interface WarmPool {
  state: "Running" | "Stopped";
  min: number;
  maxPrepared?: number;
  members: Member[];
  deleting: boolean;
}

export interface Hook {
  name: string;
  transition: "autoscaling:EC2_INSTANCE_LAUNCHING" | "autoscaling:EC2_INSTANCE_TERMINATING";
  defaultResult: "CONTINUE" | "ABANDON";
  heartbeatSeconds: number;
}

type Transition = `${"Pending" | "Terminating"}${"" | ":Wait" | ":Proceed"}`;

export interface Member {
  instanceId: string;
  state: Transition | "InService" | `Warmed:${Transition | WarmPool["state"]}`;
  healthy: boolean;
  /** A Spot instance that has had a rebalance recommendation. */
  atRisk?: boolean;
  templateVersion: number;
  inServiceSince?: number;
  /** The hooks that hold the instance, each with the time (ms) at which it gives its default result. */
  waits: Record<string, number>;
}

export interface Activity {
  id: string;
  groupName: string;
  instanceId?: string;
  description: string;
  cause: string;
  status: "InProgress" | "MidLifecycleAction" | "Successful" | "Failed" | "Cancelled";
  message?: string;
  startTime: string;
  endTime?: string;
}

export interface Target {
  groupArn: string;
  /** An address or an instance id. */
  id: string;
  port: number;
  state: "initial" | "healthy" | "unhealthy" | "unused" | "draining";
}

export interface Alarm {
  /** The PutMetricAlarm request. */
  request: Params;
  tags: Tags;
}

export interface MetricSample {
  namespace: string;
  name: string;
  dimensions: Record<string, string>;
  /** In milliseconds, rounded down to the resolution. */
  time: number;
  /** In seconds. */
  resolution: 1 | 60;
  unit: string;
  count: number;
  sum: number;
  minimum: number;
  maximum: number;
}

/** The account's settings for EBS. A test may set these directly. */
export interface Encryption {
  byDefault: boolean;
  /** For a disk that names no key. */
  defaultKey: string;
  /** From `alias/NAME` to a key's id or ARN. */
  aliases: Record<string, string>;
}

export function emptyWorld(): World {
  return {
    instances: new Map(),
    interfaces: new Map(),
    volumes: new Map(),
    snapshots: new Map(),
    addresses: new Map(),
    images: new Map([[AMAZON_LINUX.id, structuredClone(AMAZON_LINUX)]]),
    templates: new Map(),
    groups: new Map(),
    activities: [],
    targets: [],
    alarms: new Map(),
    metrics: [],
    stacks: [],
    signals: new Map(),
    notOffered: [],
    noCapacity: [],
    encryption: { byDefault: false, defaultKey: "alias/aws/ebs", aliases: {} },
  };
}

/** With those of its warm pool. */
export const allMembersOf = ({ members, pool }: Group): Member[] => [...members, ...(pool?.members ?? [])];

/** In the order of their device indexes. */
export function interfacesOf(world: World, instanceId: string): NetworkInterface[] {
  return [...world.interfaces.values()]
    .filter((eni) => eni.attachment?.instanceId === instanceId)
    .sort((a, b) => a.attachment!.deviceIndex - b.attachment!.deviceIndex);
}

export function volumesOf(world: World, instanceId: string): Volume[] {
  return [...world.volumes.values()].filter((volume) => volume.attachment?.instanceId === instanceId);
}

export function addressOf(world: World, eni: NetworkInterface, privateIp = eni.privateIps[0]): Address | undefined {
  return [...world.addresses.values()].find(
    ({ association }) => association?.interfaceId === eni.id && association.privateIp === privateIp,
  );
}

/** The Elastic IP, or else the lent address, that is mapped to a private address. */
export function publicIpOf(world: World, eni: NetworkInterface, privateIp = eni.privateIps[0]): string | undefined {
  return addressOf(world, eni, privateIp)?.publicIp ?? (privateIp === eni.privateIps[0] ? eni.lentPublicIp : undefined);
}
