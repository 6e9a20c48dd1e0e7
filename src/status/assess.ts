import type { AutoScalingGroup, Instance as Member } from "@aws-sdk/client-auto-scaling";
import type { Instance, NetworkInterface, Volume } from "@aws-sdk/client-ec2";
import { type Tags, tagsOf } from "../aws";
import { registrationsOf, TAG } from "../protocol";
import { judge } from "./health";
import type { Inventory } from "./inventory";
import type * as model from "./model";

export interface Clock {
  readonly now: number;
  /** How long after its launch an instance without a launch hook may still be starting. */
  readonly launchTimeoutSeconds: number;
}

/** The things that are tagged for one server. */
interface Belongings {
  readonly interfaces: NetworkInterface[];
  readonly volumes: Volume[];
  readonly instances: Instance[];
  readonly groups: AutoScalingGroup[];
}

export function assess(inventory: Inventory, clock: Clock): model.GroupStatus[] {
  return sorted(sortOut(inventory)).map(([name, servers]) => ({
    name,
    servers: sorted(servers)
      .map(([server, belongings]) => assessServer(server, belongings, inventory, clock))
      // A server that was removed lingers for an hour as a terminated instance.
      .filter((server) => server.instance ?? server.interfaces[0] ?? server.autoScalingGroups[0]),
  }));
}

function sortOut(inventory: Inventory): Map<string, Map<string, Belongings>> {
  const groups = new Map<string, Map<string, Belongings>>();
  // Boot interfaces and root disks carry the server's tags too, but not the tag that names a part of its identity.
  const ownerOf = (tags: Tags, required: string = TAG.server): Belongings | undefined => {
    const { [TAG.group]: group, [TAG.server]: server } = tags;
    if (!group || !server || !tags[required]) return undefined;
    const servers = groups.get(group) ?? new Map<string, Belongings>();
    const belongings = servers.get(server) ?? { interfaces: [], volumes: [], instances: [], groups: [] };
    groups.set(group, servers.set(server, belongings));
    return belongings;
  };
  for (const eni of inventory.interfaces) ownerOf(tagsOf(eni.TagSet), TAG.interface)?.interfaces.push(eni);
  for (const volume of inventory.volumes) ownerOf(tagsOf(volume.Tags), TAG.volume)?.volumes.push(volume);
  for (const instance of inventory.instances) ownerOf(tagsOf(instance.Tags))?.instances.push(instance);
  for (const group of inventory.groups) ownerOf(tagsOf(group.Tags))?.groups.push(group);
  return groups;
}

function assessServer(name: string, own: Belongings, inventory: Inventory, clock: Clock): model.ServerStatus {
  const enis = own.interfaces.toSorted((a, b) => deviceIndexOf(a) - deviceIndexOf(b));
  const groups = own.groups.toSorted((a, b) => Number(b.CreatedTime) - Number(a.CreatedTime));
  const members = new Map(groups.flatMap((group) => group.Instances ?? []).map((it) => [it.InstanceId, it]));
  const interfaces = enis.map(describeInterface);
  const volumes = own.volumes.map(describeVolume).sort((a, b) => a.name.localeCompare(b.name));
  const instances = own.instances
    .toSorted((a, b) => Number(b.LaunchTime) - Number(a.LaunchTime))
    .map((it) => describeInstance(it, members.get(it.InstanceId)?.LifecycleState, inventory));

  const instance = chooseInstance(instances, interfaces);
  const retired = enis.length > 0 && enis.every((eni) => tagsOf(eni.TagSet)[TAG.retired] === "true");
  // In instance mode the registrations are the instance's tags, so that no interface depends on a target group.
  const instanceTags = own.instances.find(({ InstanceId }) => InstanceId === instance?.id)?.Tags;
  const targets = [
    ...enis.flatMap((eni) => describeTargets(tagsOf(eni.TagSet), [eni], instance, inventory)),
    ...describeTargets(tagsOf(instanceTags), enis, instance, inventory),
  ].filter(() => !retired);
  const verdict = judge({
    instance,
    interfaces,
    volumes,
    targets,
    wantPublicIp: enis.filter((eni) => tagsOf(eni.TagSet)[TAG.public] === "true").map((eni) => eni.NetworkInterfaceId),
    impaired: inventory.impaired.has(instance?.id ?? ""),
    markedUnhealthy: isMarkedUnhealthy(members.get(instance?.id)),
    scaledToZero: groups.some((it) => it.AutoScalingGroupName === instance?.autoScalingGroup && !it.DesiredCapacity),
    young: clock.now < Date.parse(instance?.launchedAt ?? "") + clock.launchTimeoutSeconds * 1000,
  });
  const current = inventory.current.get(instance?.id ?? "");
  const home = retired ? undefined : (instance?.autoScalingGroup ?? groups[0]?.AutoScalingGroupName);

  return {
    name,
    health: retired ? "retired" : verdict.health,
    revision: current === undefined ? "unknown" : current ? "current" : "stale",
    instance,
    otherInstances: instances.filter((other) => other !== instance),
    interfaces,
    volumes,
    targets,
    autoScalingGroups: groups.map((group) => describeGroup(group, instances, home, clock.now)),
    problems: retired ? [] : verdict.problems,
  };
}

/** Newest first. */
export function instancesOf(server: model.ServerStatus | undefined): model.InstanceStatus[] {
  const all = [server?.instance ?? [], server?.otherInstances ?? []].flat();
  return all.sort((a, b) => b.launchedAt.localeCompare(a.launchedAt));
}

export function isLeaving({ state, lifecycleState = "" }: model.InstanceStatus): boolean {
  return state === "shutting-down" || state === "terminated" || lifecycleState.startsWith("Terminat");
}

/** Of the instances that stay: the one that holds an interface, else the one in service, else the newest. */
function chooseInstance(all: model.InstanceStatus[], interfaces: model.PartStatus[]): model.InstanceStatus | null {
  const staying = all.filter((instance) => !isLeaving(instance));
  return (
    staying.find(({ id }) => interfaces.some(({ holder }) => holder === id)) ??
    staying.find(({ lifecycleState }) => lifecycleState === "InService") ??
    staying[0] ??
    null
  );
}

function describeInstance(it: Instance, lifecycleState: string | undefined, from: Inventory): model.InstanceStatus {
  const { InstanceId: id = "", InstanceType: type = "", ImageId: image = "" } = it;
  const tags = tagsOf(it.Tags);
  return {
    id,
    state: it.State?.Name ?? "unknown",
    type,
    image,
    launchedAt: it.LaunchTime?.toISOString() ?? "",
    autoScalingGroup: tags[TAG.autoScalingGroup],
    lifecycleState,
    agent: from.agents.get(id),
    awaitsRecycling: TAG.recycle in tags,
  };
}

function describeInterface(eni: NetworkInterface): model.InterfaceStatus {
  return {
    name: tagsOf(eni.TagSet)[TAG.interface] ?? "",
    id: eni.NetworkInterfaceId ?? "",
    holder: (eni.Attachment?.Status === "attached" && eni.Attachment.InstanceId) || null,
    deleteOnTermination: !!eni.Attachment?.DeleteOnTermination,
    privateIp: eni.PrivateIpAddress ?? null,
    publicIp: eni.Association?.PublicIp ?? null,
  };
}

function describeVolume(volume: Volume): model.PartStatus {
  const attachment = volume.Attachments?.find(({ State }) => State === "attached" || State === "busy");
  return {
    name: tagsOf(volume.Tags)[TAG.volume] ?? "",
    id: volume.VolumeId ?? "",
    holder: attachment?.InstanceId ?? null,
    deleteOnTermination: !!attachment?.DeleteOnTermination,
  };
}

function describeTargets(
  tags: Tags,
  enis: readonly NetworkInterface[],
  instance: model.InstanceStatus | null,
  inventory: Inventory,
): model.TargetStatus[] {
  return registrationsOf(tags).map(({ name, arn, port, type }) => {
    const ids = type === "instance" ? [instance?.id] : enis.map((eni) => eni.PrivateIpAddress);
    const found = inventory.targets.get(arn)?.find(({ Target }) => ids.includes(Target?.Id) && Target?.Port === port);
    const registered = found?.TargetHealth?.Reason !== "Target.NotRegistered";
    return { name, arn, state: (registered && found?.TargetHealth?.State) || "unregistered" };
  });
}

function describeGroup(
  group: AutoScalingGroup,
  instances: readonly model.InstanceStatus[],
  home: string | undefined,
  now: number,
): model.AutoScalingGroupStatus {
  const { AutoScalingGroupName: name = "", DesiredCapacity: desiredCapacity = 0, Instances: members = [] } = group;
  const tags = tagsOf(group.Tags);
  const claimant = members.find(({ InstanceId }) => InstanceId === tags[TAG.claim]?.split(" ")[0]);
  // A claim lasts as long as the launch that made it.
  const ended = isMarkedUnhealthy(claimant) || instances.some((it) => it.id === claimant?.InstanceId && isLeaving(it));
  const byAgent = desiredCapacity > 0 && claimant?.LifecycleState?.startsWith("Pending") && !ended;
  return {
    name,
    desiredCapacity,
    instanceIds: members.map(({ InstanceId = "" }) => InstanceId),
    launchTemplateVersion: group.LaunchTemplate?.Version,
    proven: TAG.proven in tags,
    rollsBack: tags[TAG.rollback] === "true",
    claimedBy: byAgent ? "agent" : Number(tags[TAG.lock]) * 1000 > now ? "roll" : undefined,
    leftBehind: name !== home,
  };
}

const isMarkedUnhealthy = (member?: Member): boolean => member?.HealthStatus?.toLowerCase() === "unhealthy";

const deviceIndexOf = (eni: NetworkInterface): number => Number(tagsOf(eni.TagSet)[TAG.deviceIndex] ?? 0);

function sorted<Value>(map: Map<string, Value>): [string, Value][] {
  return [...map].sort(([a], [b]) => (a < b ? -1 : 1));
}
