/** How large a page of a Describe call may be, and where it is cut. */
import type { Params, Tags } from "../world";
import type { Cloud } from "./cloud";
import { filter, select, type Filters } from "./describe";
import { list, refuse } from "./wire";

interface Ec2Limits {
  least: number;
  most: number;
  /** The parameter that may not come with MaxResults. */
  ids?: string;
  /** A larger MaxResults is not refused, and gets a page of `most`. */
  lenient?: boolean;
}

/**
 * [EC2 API, MaxResults of each action; aws-emulator-evaluation-suite, describe_network_interfaces_contract]
 * The limits of volumes and snapshots are from earlier editions of the API's reference.
 */
const EC2_LIMITS: Record<string, Ec2Limits> = {
  DescribeInstances: { least: 5, most: 1000, ids: "InstanceId" },
  DescribeInstanceStatus: { least: 5, most: 1000, ids: "InstanceId" },
  DescribeNetworkInterfaces: { least: 5, most: 1000, ids: "NetworkInterfaceId" },
  DescribeVolumes: { least: 5, most: 500, ids: "VolumeId", lenient: true },
  DescribeSnapshots: { least: 5, most: 1000, ids: "SnapshotId", lenient: true },
  DescribeLaunchTemplates: { least: 1, most: 200 },
  DescribeLaunchTemplateVersions: { least: 1, most: 200 },
  DescribeInstanceTypes: { least: 5, most: 100 },
  DescribeRouteTables: { least: 5, most: 100 },
  DescribeSubnets: { least: 5, most: 1000 },
  DescribeTags: { least: 5, most: 1000 },
};

/** [Auto Scaling API, MaxRecords of each action] It gives no default for a warm pool, which is taken to be the most. */
const AUTO_SCALING_LIMITS = {
  DescribeAutoScalingGroups: { usual: 50, most: 100 },
  DescribeAutoScalingInstances: { usual: 50, most: 50 },
  DescribeScalingActivities: { usual: 100, most: 100 },
  DescribeTags: { usual: 50, most: 100 },
  DescribeWarmPool: { usual: 50, most: 50 },
};

type Page<T> = [items: T[], nextToken: string | undefined];

function cut<T>(items: T[], token: string | undefined, size: number): Page<T> {
  const start = Number(token?.replace("page/", "") ?? 0);
  const end = start + size;
  return [items.slice(start, end), end < items.length ? `page/${end}` : undefined];
}

/** The front checks this, so that it also holds for the calls that moto answers. */
export function checkMaxResults(action: string, params: Params): void {
  const limits = EC2_LIMITS[action];
  if (!limits || params.MaxResults === undefined) return;
  const { least, most, ids, lenient } = limits;
  if (ids && params[ids])
    refuse("InvalidParameterCombination", `The parameter ${ids}s cannot be used with the parameter MaxResults`);
  const asked = Number(params.MaxResults);
  if (!Number.isInteger(asked) || asked < least || (asked > most && !lenient))
    refuse("InvalidParameterValue", `MaxResults must be between ${least} and ${most}, not ${params.MaxResults}.`);
}

const isOnTags = ({ Name }: Params): boolean => /^tag[:-]/.test(Name);

/** A page of the items that have the ids, if there are any, and that pass the request's filters. */
export function ec2Page<T extends { tags: Tags }>(
  { quirks }: Cloud,
  action: string,
  params: Params,
  { items, ids, filters }: { items: Map<string, T>; ids: string[] | undefined; filters: Filters<T> },
): Page<T> {
  const late = quirks.pagesBeforeTagFilters ? list(params.Filter).filter(isOnTags) : [];
  const early = list(params.Filter).filter((one) => !late.includes(one));
  const asked = params.MaxResults ? Math.min(Number(params.MaxResults), EC2_LIMITS[action]!.most) : Infinity;
  const size = Math.min(asked, ids ? Infinity : quirks.pageSize);
  const [page, nextToken] = cut(select(items, ids, early, filters), params.NextToken, size);
  return [filter(page, late, filters), nextToken];
}

/** A request may give no more `names` than fit on its page. [Auto Scaling API; boto/botocore#1444] */
export function autoScalingPage<T>(
  { quirks }: Cloud,
  action: keyof typeof AUTO_SCALING_LIMITS,
  params: Params,
  items: T[],
  names?: string[],
): Page<T> {
  const { usual, most } = AUTO_SCALING_LIMITS[action];
  const asked = Number(params.MaxRecords ?? usual);
  if (!Number.isInteger(asked) || asked < 1 || asked > most)
    refuse("ValidationError", `MaxRecords must be between 1 and ${most}, not ${params.MaxRecords}.`);
  const mostNames = Math.max(asked, usual);
  if (list(names).length > mostNames)
    refuse("ValidationError", `The number of names that may be passed in is limited to ${mostNames}.`);
  return cut(items, params.NextToken, Math.min(asked, names ? Infinity : quirks.pageSize));
}
