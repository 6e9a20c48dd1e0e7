import { type Tags, tagsOf } from "../aws";
import { indexBy } from "../collections";
import { TAG } from "../protocol";
import { type Tagged, TEMPLATE_TAG, templateIdOf } from "./tagged";

/** An interface, a volume, an instance or an Auto Scaling group. */
interface Thing {
  readonly source: object;
  readonly tags: Tags;
  /** Things that share one of these ids are attached to each other, or launch each other. */
  readonly links: readonly (string | undefined)[];
  /** What a deployment has only one of. */
  readonly role?: string;
  readonly vpc?: string;
  readonly subnets?: readonly (string | undefined)[];
}

/** Things that are known to belong together. */
type Cluster = Thing[];

/**
 * Tells apart the deployments in a region, without their states. What Berth 0.1.0 wrote last has no deployment's id,
 * and goes by attachments, launch templates and VPCs. That is good enough to show, and never a reason to act.
 */
export function deploymentsIn(all: Tagged): Tagged[] {
  const byName = indexBy(thingsIn(all), ({ tags }) => [tags[TAG.server] && tags[TAG.group]]);
  return [...byName.values()]
    .flatMap((things) => gather(link(things)))
    .map((cluster) => {
      const sources = new Set(cluster.map(({ source }) => source));
      const own = <Item extends object>(items: readonly Item[]): Item[] => items.filter((item) => sources.has(item));
      const { interfaces, volumes, instances, groups } = all;
      return { interfaces: own(interfaces), volumes: own(volumes), instances: own(instances), groups: own(groups) };
    });
}

function thingsIn({ interfaces, volumes, instances, groups }: Tagged): Thing[] {
  return [
    ...interfaces.map((source): Thing => {
      const tags = tagsOf(source.TagSet);
      const role = roleOf(tags, TAG.interface);
      const links = [source.Attachment?.InstanceId];
      return { source, tags, role, links, vpc: source.VpcId, subnets: [source.SubnetId] };
    }),
    ...groups.map((source): Thing => {
      const tags = tagsOf(source.Tags);
      const links = [source.AutoScalingGroupName, templateIdOf(source)];
      const subnets = source.VPCZoneIdentifier?.split(",");
      return { source, tags, role: `${tags[TAG.server]} template`, links, subnets };
    }),
    ...instances.map((source): Thing => {
      const tags = tagsOf(source.Tags);
      const links = [source.InstanceId, tags[TAG.autoScalingGroup], tags[TEMPLATE_TAG]];
      return { source, tags, links, vpc: source.VpcId };
    }),
    ...volumes.map((source): Thing => {
      const tags = tagsOf(source.Tags);
      const links = source.Attachments?.map(({ InstanceId }) => InstanceId) ?? [];
      return { source, tags, role: roleOf(tags, TAG.volume), links };
    }),
  ];
}

/** None for a boot interface or a root disk. */
const roleOf = (tags: Tags, key: string): string | undefined => tags[key] && `${tags[TAG.server]} ${key} ${tags[key]}`;

/** Joins what has one deployment's id, and then what is linked, but never two ids. */
function link(things: readonly Thing[]): Cluster[] {
  const clusters = new Map(things.map((thing) => [thing, [thing]]));
  const join = ([first, ...others]: readonly Thing[]): void => {
    for (const other of others) {
      const [into, from] = [first && clusters.get(first), clusters.get(other)];
      if (!into || !from || into === from || (idOf(into) && idOf(from) && idOf(into) !== idOf(from))) continue;
      into.push(...from);
      for (const thing of from) clusters.set(thing, into);
    }
  };
  for (const same of indexBy(things, ({ tags }) => [tags[TAG.deployment]]).values()) join(same);
  for (const linked of indexBy(things, ({ links }) => links).values()) join(linked);
  return [...new Set(clusters.values())];
}

/** Puts each cluster that has no id with the likeliest deployment that it fits. */
function gather(clusters: readonly Cluster[]): Cluster[] {
  const deployments = clusters.filter(idOf);
  const rest = clusters.filter((cluster) => !idOf(cluster));
  // What is attached to nothing has no VPC, and so comes last.
  for (const cluster of rest.sort((a, b) => Number(b.some(vpcOf)) - Number(a.some(vpcOf)))) {
    const likeness = (other: Cluster): number =>
      4 * Number(share(cluster, other, ({ subnets }) => subnets)) +
      2 * Number(share(cluster, other, ({ tags }) => [tags[TAG.server]])) +
      Number(!idOf(other));
    const [home] = deployments.filter((other) => fit(cluster, other)).sort((a, b) => likeness(b) - likeness(a));
    if (home) home.push(...cluster);
    else deployments.push(cluster);
  }
  return deployments;
}

function fit(a: Cluster, b: Cluster): boolean {
  const elsewhere = a.some(vpcOf) && b.some(vpcOf) && !share(a, b, ({ vpc }) => [vpc]);
  return !elsewhere && !share(a, b, ({ role }) => [role]);
}

function share(a: Cluster, b: Cluster, valuesOf: (thing: Thing) => Thing["subnets"]): boolean {
  const values = new Set(a.flatMap((thing) => valuesOf(thing) ?? []));
  return b.some((thing) => valuesOf(thing)?.some((value) => value && values.has(value)));
}

const idOf = (cluster: Cluster): string | undefined =>
  cluster.find(({ tags }) => tags[TAG.deployment])?.tags[TAG.deployment];

const vpcOf = ({ vpc }: Thing): string | undefined => vpc;
