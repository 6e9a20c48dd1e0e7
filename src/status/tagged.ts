import * as autoScaling from "@aws-sdk/client-auto-scaling";
import * as ec2 from "@aws-sdk/client-ec2";
import { type Aws, chunks, collect, LARGEST_PAGE, tagsOf } from "../aws";
import { IDENTIFYING_TAGS, TAG } from "../protocol";

/** The things that carry Berth's tags. */
export interface Tagged {
  readonly interfaces: readonly ec2.NetworkInterface[];
  readonly volumes: readonly ec2.Volume[];
  /** With those that were terminated in about the last hour. */
  readonly instances: readonly ec2.Instance[];
  readonly groups: readonly TaggedGroup[];
}

export interface TaggedGroup extends autoScaling.AutoScalingGroup {
  /** The keys of the tags that someone has removed, and that it has here only because its instance does. */
  readonly lostTags?: readonly string[];
}

export interface Names {
  /** @default - every group in the region */
  readonly group?: string;
  readonly server?: string;
}

export function filtersOf({ group, server }: Names): { Name: string; Values: string[] }[] {
  return [
    group === undefined ? { Name: "tag-key", Values: [TAG.group] } : { Name: `tag:${TAG.group}`, Values: [group] },
    ...(server === undefined ? [] : [{ Name: `tag:${TAG.server}`, Values: [server] }]),
  ];
}

export async function readTagged(aws: Aws, names: Names): Promise<Tagged> {
  const Filters = filtersOf(names);
  const [interfaces, volumes, reservations, groups] = await Promise.all([
    collect(
      ec2.paginateDescribeNetworkInterfaces({ client: aws.ec2, pageSize: LARGEST_PAGE.interfaces }, { Filters }),
      (page) => page.NetworkInterfaces,
    ),
    collect(
      ec2.paginateDescribeVolumes({ client: aws.ec2, pageSize: LARGEST_PAGE.volumes }, { Filters }),
      (page) => page.Volumes,
    ),
    collect(
      ec2.paginateDescribeInstances({ client: aws.ec2, pageSize: LARGEST_PAGE.instances }, { Filters }),
      (page) => page.Reservations,
    ),
    readGroups(aws, { Filters }),
  ]);
  const instances = reservations.flatMap((reservation) => reservation.Instances ?? []);
  return { interfaces, volumes, instances, groups: await withUntagged(aws, groups, instances) };
}

function readGroups(
  { autoScaling: client }: Aws,
  input: autoScaling.DescribeAutoScalingGroupsCommandInput,
): Promise<autoScaling.AutoScalingGroup[]> {
  const pages = autoScaling.paginateDescribeAutoScalingGroups(
    { client, pageSize: LARGEST_PAGE.autoScalingGroups },
    input,
  );
  return collect(pages, (page) => page.AutoScalingGroups);
}

/** A running instance names its Auto Scaling group, whatever has become of that one's tags. */
async function withUntagged(aws: Aws, found: TaggedGroup[], instances: ec2.Instance[]): Promise<TaggedGroup[]> {
  const lostOf = ({ Tags }: TaggedGroup): string[] => IDENTIFYING_TAGS.filter((key) => !tagsOf(Tags)[key]);
  const whole = new Set(found.flatMap((it) => (lostOf(it).length === 0 ? it.AutoScalingGroupName : [])));
  const strays = new Map(
    instances
      .filter(({ State }) => State?.Name === "running")
      .map(({ Tags }) => [tagsOf(Tags)[TAG.autoScalingGroup] ?? "", tagsOf(Tags)] as const)
      .filter(([name, tags]) => name && tags[TAG.deployment] && !whole.has(name)),
  );
  const pages = chunks([...strays.keys()], LARGEST_PAGE.autoScalingGroups);
  const named = await Promise.all(pages.map((AutoScalingGroupNames) => readGroups(aws, { AutoScalingGroupNames })));
  const mended = named.flat().map((group) => {
    const [lostTags, tags] = [lostOf(group), strays.get(group.AutoScalingGroupName ?? "")];
    return {
      ...group,
      lostTags,
      Tags: [...(group.Tags ?? []), ...lostTags.map((Key) => ({ Key, Value: tags?.[Key] }))],
    };
  });
  return [...found.filter(({ AutoScalingGroupName = "" }) => !strays.has(AutoScalingGroupName)), ...mended];
}

export function templateOf(group: autoScaling.AutoScalingGroup): autoScaling.LaunchTemplateSpecification | undefined {
  return group.LaunchTemplate ?? group.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification;
}
