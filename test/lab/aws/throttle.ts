/** The token buckets that all callers of the account share. [EC2 developer guide, ec2-api-throttling] */
import { isRead, type Call } from "../record";
import { API_VERSIONS, AwsError } from "./wire";

export interface RateLimit {
  /** How many calls a full bucket takes at once. */
  size: number;
  refillPerSecond: number;
}

/**
 * A key is a service, whose calls then share one bucket; or `SERVICE:Action`; or one of EC2's classes `ec2:read`,
 * `ec2:unfiltered` and `ec2:write`, which gives each action of the class a bucket, unless it has a key of its own.
 */
export type RateLimits = Record<string, RateLimit | undefined>;

const forEc2Actions = (limit: RateLimit, ...actions: string[]): RateLimits =>
  Object.fromEntries(actions.map((action) => [`ec2:${action}`, limit]));

/** Of the guide's exceptions, these are the ones that Berth and its tests meet. Resource-intensive actions have the figures of writes. */
export const AWS_RATE_LIMITS: RateLimits = {
  // AWS does not publish this limit, so it is assumed to be that of one of EC2's reads. [repost.aws, autoscaling-api-calls-throttled]
  autoscaling: { size: 100, refillPerSecond: 20 },
  "ec2:read": { size: 100, refillPerSecond: 20 },
  "ec2:unfiltered": { size: 50, refillPerSecond: 10 },
  "ec2:write": { size: 50, refillPerSecond: 5 },
  "ec2:RunInstances": { size: 5, refillPerSecond: 2 },
  ...forEc2Actions({ size: 100, refillPerSecond: 10 }, "CreateTags", "DeleteTags"),
  ...forEc2Actions({ size: 10, refillPerSecond: 1 }, "CreateNatGateway", "DeleteNatGateway"),
  ...forEc2Actions(
    { size: 100, refillPerSecond: 5 },
    ...["CreateNetworkInterface", "ModifyNetworkInterfaceAttribute", "DeleteNetworkInterface"],
    ...["AssignPrivateIpAddresses", "AssignIpv6Addresses", "CreateLaunchTemplateVersion", "ModifyLaunchTemplate"],
    ...["CreateVolume", "DeleteVolume", "CreateSnapshot", "DeleteSnapshot"],
    ...["AssociateIamInstanceProfile", "ModifyInstanceMetadataOptions"],
  ),
};

/** These draw on a smaller bucket when they ask for everything at once. */
const COSTLY_READS =
  /^Describe(Instances|InstanceStatus|NetworkInterfaces|SecurityGroups|Snapshots|SpotInstanceRequests|Volumes)$/;

function ec2ClassOf({ action, params }: Call): string {
  if (!isRead(action)) return "ec2:write";
  // Ids are assumed to count as a filter.
  const narrowed = Object.keys(params).some((name) => /^(Filter|MaxResults|\w+Id)$/.test(name));
  return COSTLY_READS.test(action) && !narrowed ? "ec2:unfiltered" : "ec2:read";
}

/** [The common errors of each service's API] */
export function throttlingError(service: string): AwsError {
  if (service === "ec2") return new AwsError("RequestLimitExceeded", "Request limit exceeded.", 503);
  return new AwsError(service in API_VERSIONS ? "Throttling" : "ThrottlingException", "Rate exceeded");
}

export class Throttle {
  private readonly buckets = new Map<string, { limit: RateLimit; tokens: number; time: number }>();

  /** Takes a token from each of the call's buckets. If one is empty, it takes none and returns the key of that limit. */
  take(call: Call, limits: RateLimits = {}): string | undefined {
    const { service, action } = call;
    const own = `${service}:${action}`;
    const narrowest = service === "ec2" && !limits[own] ? ec2ClassOf(call) : own;
    const drawn = [
      { key: narrowest, name: `${narrowest} ${action}` },
      { key: service, name: service },
    ].flatMap(({ key, name }) => (limits[key] ? [{ key, bucket: this.refilled(name, limits[key], call.time) }] : []));
    const empty = drawn.find(({ bucket }) => bucket.tokens < 1);
    if (!empty) for (const { bucket } of drawn) bucket.tokens--;
    return empty?.key;
  }

  /** A bucket starts full, also when its limit has been replaced. */
  private refilled(name: string, limit: RateLimit, arrival: number): { tokens: number } {
    const last = this.buckets.get(name);
    // A call that a fault has held back may be older than the last.
    const time = Math.max(arrival, last?.time ?? 0);
    const tokens = last?.limit === limit ? last.tokens + ((time - last.time) / 1000) * limit.refillPerSecond : Infinity;
    const bucket = { limit, tokens: Math.min(tokens, limit.size), time };
    this.buckets.set(name, bucket);
    return bucket;
  }
}
