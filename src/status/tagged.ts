import * as autoScaling from "@aws-sdk/client-auto-scaling";
import * as ec2 from "@aws-sdk/client-ec2";
import { type Aws, collect, LARGEST_PAGE } from "../aws";
import { TAG } from "../protocol";

/** The things that carry Berth's tags. */
export interface Tagged {
  readonly interfaces: readonly ec2.NetworkInterface[];
  readonly volumes: readonly ec2.Volume[];
  /** With those that were terminated in about the last hour. */
  readonly instances: readonly ec2.Instance[];
  readonly groups: readonly autoScaling.AutoScalingGroup[];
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
    collect(
      autoScaling.paginateDescribeAutoScalingGroups(
        { client: aws.autoScaling, pageSize: LARGEST_PAGE.autoScalingGroups },
        { Filters },
      ),
      (page) => page.AutoScalingGroups,
    ),
  ]);
  return { interfaces, volumes, groups, instances: reservations.flatMap((reservation) => reservation.Instances ?? []) };
}

export function templateOf(group: autoScaling.AutoScalingGroup): autoScaling.LaunchTemplateSpecification | undefined {
  return group.LaunchTemplate ?? group.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification;
}
