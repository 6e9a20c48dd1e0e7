import type { AutoScalingGroup, Instance as Member } from "@aws-sdk/client-auto-scaling";
import type { Instance, NetworkInterface, Volume } from "@aws-sdk/client-ec2";
import { type Tags, tagsOf } from "../aws";
import { cached } from "../collections";
import { isProven, readFailure, registrationsOf, ROLLBACK, TAG } from "../protocol";
import { concernsOf } from "./concerns";
import { deploymentsIn, ownedBy } from "./deployments";
import { describeFailure } from "./failures";
import { judge } from "./health";
import type { Inventory } from "./inventory";
import { launchedWith } from "./launched-with";
import { endedAtLaunch } from "./launches";
import type * as model from "./model";
import { describeRecords } from "./records";
import { wordAt, wordOn } from "./reports";
import { describeSpares } from "./spares";
import { type Tagged, type TaggedGroup, templateOf } from "./tagged";
import { describeVolumes } from "./volumes";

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
  readonly groups: TaggedGroup[];
}

/** One status for each deployment, in the order of their names. */
export function assess(inventory: Inventory, clock: Clock): model.GroupStatus[] {
  const orderOf = ({ name, vpcId, deployment }: model.GroupStatus): string => `${name} ${vpcId} ${deployment}`;
  return deploymentsIn(inventory)
    .map((id) => assessDeployment({ ...inventory, ...ownedBy(id, inventory) }, clock))
    .sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1));
}

/** For an inventory that holds one deployment. */
export function assessDeployment(inventory: Inventory, clock: Clock): model.GroupStatus {
  const { interfaces, volumes, instances, groups } = inventory;
  const tags = [
    ...interfaces.map((eni) => tagsOf(eni.TagSet)),
    ...[...groups, ...instances, ...volumes].map((it) => tagsOf(it.Tags)),
  ];
  return {
    name: tags[0]?.[TAG.group] ?? "",
    deployment: tags[0]?.[TAG.deployment],
    vpcId: interfaces[0]?.VpcId,
    maxUnavailable: budgetIn(inventory),
    servers: sorted(sortOut(inventory))
      .map(([server, belongings]) => assessServer(server, belongings, inventory, clock))
      // A server that was removed lingers for an hour as a terminated instance.
      .filter((server) => server.instance ?? server.interfaces[0] ?? server.autoScalingGroups[0]),
  };
}

/** The lowest, while an apply changes it. */
function budgetIn({ groups, instances }: Tagged): number | undefined {
  const live = [...groups, ...instances.filter(({ State }) => State?.Name === "running")];
  const budgets = live.map(({ Tags }) => Number(tagsOf(Tags)[TAG.maxUnavailable])).filter(Boolean);
  return budgets.length > 0 ? Math.min(...budgets) : undefined;
}

function sortOut({ interfaces, volumes, instances, groups }: Tagged): Map<string, Belongings> {
  const servers = new Map<string, Belongings>();
  // Boot interfaces and root disks carry the server's tags too, but not the tag that names a part of its identity.
  const ownerOf = (tags: Tags, required: string = TAG.server): Belongings | undefined => {
    const server = tags[TAG.server];
    if (!server || !tags[required]) return undefined;
    return cached(servers, server, () => ({ interfaces: [], volumes: [], instances: [], groups: [] }));
  };
  for (const eni of interfaces) ownerOf(tagsOf(eni.TagSet), TAG.interface)?.interfaces.push(eni);
  for (const volume of volumes) {
    const tags = tagsOf(volume.Tags);
    (ownerOf(tags, TAG.volume) ?? ownerOf(tags, TAG.kept))?.volumes.push(volume);
  }
  for (const instance of instances) ownerOf(tagsOf(instance.Tags))?.instances.push(instance);
  for (const group of groups) ownerOf(tagsOf(group.Tags))?.groups.push(group);
  return servers;
}

function assessServer(name: string, own: Belongings, inventory: Inventory, clock: Clock): model.ServerStatus {
  const enis = own.interfaces.toSorted((a, b) => deviceIndexOf(a) - deviceIndexOf(b));
  const groups = own.groups.toSorted((a, b) => Number(b.CreatedTime) - Number(a.CreatedTime));
  const members = new Map(groups.flatMap((group) => group.Instances ?? []).map((it) => [it.InstanceId, it]));
  const interfaces = enis.map(describeInterface);
  const standbys = new Map(
    groups.map((group) => [group, describeSpares(group, inventory.pools, inventory.signs, clock.now)]),
  );
  const spareIds = [...standbys.values()].flatMap(({ spares }) => spares.map(({ id }) => id));
  const instances = own.instances
    .filter(({ InstanceId = "" }) => !spareIds.includes(InstanceId))
    .toSorted((a, b) => Number(b.LaunchTime) - Number(a.LaunchTime))
    .map((it) => describeInstance(it, groups, inventory, clock.now));

  const instance = chooseInstance(instances, interfaces);
  const { volumes, keptVolumes } = describeVolumes(own.volumes, instance?.id);
  const retired = enis.length > 0 && enis.every((eni) => tagsOf(eni.TagSet)[TAG.retired] === "true");
  // In instance mode the registrations are the instance's tags, so that no interface depends on a target group.
  const instanceTags = own.instances.find(({ InstanceId }) => InstanceId === instance?.id)?.Tags;
  const targets = [
    ...enis.flatMap((eni) => describeTargets(tagsOf(eni.TagSet), [eni], instance, inventory)),
    ...describeTargets(tagsOf(instanceTags), enis, instance, inventory),
  ].filter(() => !retired);
  const isOwed = launchedWith(inventory.userData.get(instance?.id ?? ""), !!instance?.autoScalingGroup);
  const runsIn = groups.find((it) => it.AutoScalingGroupName === instance?.autoScalingGroup);
  const verdict = judge({
    instance,
    interfaces: interfaces.filter(isOwed.interface),
    volumes: volumes.filter(isOwed.volume),
    targets: targets.filter(isOwed.target),
    wantPublicIp: enis
      .flatMap(({ NetworkInterfaceId = "", TagSet }) =>
        tagsOf(TagSet)[TAG.public] === "true" ? NetworkInterfaceId : [],
      )
      .filter(isOwed.elasticIp),
    lostTags: runsIn?.lostTags ?? [],
    impaired: inventory.impaired.has(instance?.id ?? ""),
    doubtOnSilence: inventory.signs.get(instance?.id ?? "")?.doubt,
    markedUnhealthy: isMarkedUnhealthy(members.get(instance?.id)),
    scaledToZero: !!runsIn && !runsIn.DesiredCapacity,
    young: clock.now < startOf(instance) + clock.launchTimeoutSeconds * 1000,
    ageSeconds: (clock.now - startOf(instance)) / 1000,
  });
  const current = inventory.current.get(instance?.id ?? "");
  const home = retired ? undefined : (instance?.autoScalingGroup ?? groups[0]?.AutoScalingGroupName);
  const health = retired ? "retired" : instance?.inMaintenance ? "maintenance" : verdict.health;
  const failure =
    inventory.failures.get(instance?.id ?? "") ?? enis.map((eni) => readFailure(tagsOf(eni.TagSet))).find(Boolean);
  const homeGroup = groups.find(({ AutoScalingGroupName }) => AutoScalingGroupName === home);

  return {
    name,
    health,
    revision: current === undefined ? "unknown" : current ? "current" : "stale",
    staleFor: inventory.staleFor.get(instance?.id ?? "") ?? [],
    instance,
    otherInstances: instances.filter((other) => other !== instance),
    interfaces,
    volumes,
    keptVolumes,
    targets,
    autoScalingGroups: [...standbys].map(([group, standby]) => ({
      ...describeGroup(group, instances, home, clock.now),
      ...standby,
      launchFailure: inventory.launchFailures.get(group.AutoScalingGroupName ?? ""),
    })),
    problems: retired ? [] : verdict.problems,
    concerns: instance && !retired ? concernsOf(name, instance, enis, inventory.events.get(instance.id)) : [],
    ...describeRecords(retired ? [] : enis, inventory.agents.get(instance?.id ?? "")?.ports),
    lastFailure: describeFailure(failure, health, homeGroup),
  };
}

/** A reboot does not change the launch time, but the agent starts over, and again waits for steady health. */
function startOf(instance: model.InstanceStatus | null): number {
  return Date.parse((instance?.agent === "starting" ? instance.reportedAt : instance?.launchedAt) ?? "");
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

function describeInstance(
  it: Instance,
  groups: readonly AutoScalingGroup[],
  from: Inventory,
  now: number,
): model.InstanceStatus {
  const { InstanceId: id = "", InstanceType: type = "", ImageId: image = "" } = it;
  const tags = tagsOf(it.Tags);
  const console = from.consoles.get(id);
  const isIt = ({ InstanceId }: Member): boolean => InstanceId === id;
  const group = groups.find(({ Instances }) => Instances?.some(isIt));
  return {
    id,
    state: it.State?.Name ?? "unknown",
    type,
    image,
    launchedAt: it.LaunchTime?.toISOString() ?? "",
    autoScalingGroup: tags[TAG.autoScalingGroup],
    lifecycleState: group?.Instances?.find(isIt)?.LifecycleState,
    ...(group ? wordOn(group, id, from.signs.get(id), now) : { ...wordAt(console, from.agents.get(id), now), console }),
    endedAtLaunch: endedAtLaunch(it),
    failure: from.resignations.get(id),
    awaitsRecycling: TAG.recycle in tags,
    inMaintenance: (group ? tagsOf(group.Tags) : tags)[TAG.maintenance] === id,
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

function describeTargets(
  tags: Tags,
  enis: readonly NetworkInterface[],
  instance: model.InstanceStatus | null,
  inventory: Inventory,
): model.TargetStatus[] {
  return registrationsOf(tags).map(({ name, arn, port, type, carrier }) => {
    const eni = carrier ? enis.find((it) => tagsOf(it.TagSet)[TAG.interface] === carrier) : enis[0];
    const id = type === "instance" ? instance?.id : eni?.PrivateIpAddress;
    const found = inventory.targets.get(arn)?.find(({ Target }) => Target?.Id === id && Target?.Port === port);
    const registered = found?.TargetHealth?.Reason !== "Target.NotRegistered";
    const state = (registered && found?.TargetHealth?.State) || "unregistered";
    return { name, arn, id, port, state };
  });
}

function describeGroup(
  group: AutoScalingGroup,
  instances: readonly model.InstanceStatus[],
  home: string | undefined,
  now: number,
): Omit<model.AutoScalingGroupStatus, "spares"> {
  const { AutoScalingGroupName: name = "", DesiredCapacity: desiredCapacity = 0, Instances: members = [] } = group;
  const tags = tagsOf(group.Tags);
  const claimant = members.find(({ InstanceId }) => InstanceId === tags[TAG.claim]?.split(" ")[0]);
  // A claim lasts as long as the launch that made it.
  const ended = isMarkedUnhealthy(claimant) || instances.some((it) => it.id === claimant?.InstanceId && isLeaving(it));
  const byAgent = desiredCapacity > 0 && claimant?.LifecycleState?.startsWith("Pending") && !ended;
  const lockEnd = new Date(Number(tags[TAG.lock]) * 1000);
  const lockedUntil = lockEnd.getTime() > now ? lockEnd.toISOString() : undefined;
  return {
    name,
    desiredCapacity,
    instanceIds: members.map(({ InstanceId = "" }) => InstanceId),
    launchTemplateVersion: templateOf(group)?.Version,
    proven: isProven(tags),
    rollsBack: tags[TAG.rollback] === ROLLBACK.always,
    rollsBackUnstarted: tags[TAG.rollback] === ROLLBACK.unstarted,
    claimedBy: byAgent ? "agent" : lockedUntil ? "roll" : undefined,
    lockedUntil,
    ignoresReadyUntil: new Date(Number(tags[TAG.ignoreReady]) * 1000).toJSON() ?? undefined,
    leftBehind: name !== home,
  };
}

const isMarkedUnhealthy = (member?: Member): boolean => member?.HealthStatus?.toLowerCase() === "unhealthy";

const deviceIndexOf = (eni: NetworkInterface): number => Number(tagsOf(eni.TagSet)[TAG.deviceIndex] ?? 0);

function sorted<Value>(map: Map<string, Value>): [string, Value][] {
  return [...map].sort(([a], [b]) => (a < b ? -1 : 1));
}
