import { AWS_RATE_LIMITS, type RateLimits } from "./aws/throttle";

/** How long the lab's AWS takes, in milliseconds, on top of what the hypervisor takes. */
export interface Timing {
  /** In `pending`. */
  boot: number;
  /** In `stopping` or `shutting-down`. */
  shutdown: number;
  /** In `shutting-down`, after a termination with `SkipOsShutdown`. */
  hardShutdown: number;
  /** From `terminated` until interfaces and volumes are free. */
  release: number;
  attach: number;
  detach: number;
  /** From a failed or abandoned launch to the group's next try. */
  relaunch: number;
  /** Between a load balancer's health checks. */
  healthCheck: number;
  /** From a change of a group's desired capacity until Auto Scaling acts on it. */
  resize: number;
  /** From a group's lack of an instance until Auto Scaling draws one from its warm pool. */
  warmStart: number;
  /** From `lab.impair` until status checks show it. */
  statusCheck: number;
  /** From a target's registration to its first health check, if that is longer than `healthCheck`. */
  registration: number;
  /** For CloudFormation to make or update one resource, or to clean up. */
  stackStep: number;
  /** The length of one second of a hook's heartbeat, a grace period or a deregistration delay. */
  second: number;
}

export const DEFAULT_TIMING: Timing = {
  boot: 100,
  shutdown: 1000,
  hardShutdown: 300,
  release: 200,
  attach: 50,
  detach: 50,
  relaunch: 3000,
  healthCheck: 500,
  resize: 0,
  warmStart: 0,
  statusCheck: 0,
  registration: 0,
  stackStep: 0,
  second: 1000,
};

/** Published samples and reports, not promises of AWS. docs/testing.md has the source of each. */
const AWS_TIMING: Timing = {
  ...DEFAULT_TIMING,
  boot: 30_000,
  shutdown: 60_000,
  hardShutdown: 20_000,
  attach: 5000,
  detach: 10_000,
  relaunch: 60_000,
  healthCheck: 10_000,
  resize: 15_000,
  warmStart: 15_000,
  statusCheck: 180_000,
  registration: 120_000,
  stackStep: 3000,
};

/** Behaviour that AWS does not document, or shows only in some accounts. */
export interface Quirks {
  /** A group that is scaled in leaves an instance in Pending:Wait alone until its hook ends. */
  scaleInWaitsForHook: boolean;
  /** The most results in one reply to a Describe call that names no ids, where AWS's own limit is not lower. */
  pageSize: number;
  /** EC2 cuts a page and then applies the filters on tags, so an empty page may have a token. [aws/aws-sdk-js#940] */
  pagesBeforeTagFilters?: boolean;
  /** The account's token buckets. Left out, nothing is throttled. */
  rateLimits?: RateLimits;
  /** Left out, EC2's replies are compact and the other services' are indented. */
  indentXml?: boolean;
  /** Shuffles the members of each reply by this seed, and sends instances every member that the SDK's model has. */
  replySeed?: number;
  /** A detach that is not over when a termination begins ends with it. [karpenter-provider-aws, statefulset-disruption] */
  terminationHoldsDetach?: boolean;
  /** An interface loses its link when its detach begins, not when it ends. AWS does not say which. */
  detachCutsLinkAtOnce?: boolean;
  /** The account's first launch by Auto Scaling fails. [RaJiska/terraform-aws-fck-nat#85] */
  firstLaunchFails?: boolean;
  /** The account has too many interfaces for a request that is neither paged nor narrowed. [EC2 API, DescribeNetworkInterfaces] */
  manyInterfaces?: boolean;
  /** How many requests to terminate each member are refused with ScalingActivityInProgress before one is taken. */
  busyActivities?: number;
  /** Nitro's console is live, Xen's is posted when the state changes, and some images write to neither. Default: "live". */
  console?: "live" | "on-state-change" | "empty";
}

export const DEFAULT_QUIRKS: Quirks = { scaleInWaitsForHook: true, pageSize: 1000 };

const AWS_QUIRKS: Quirks = {
  ...DEFAULT_QUIRKS,
  replySeed: Number(process.env.BERTH_SEED ?? 1),
  terminationHoldsDetach: true,
  detachCutsLinkAtOnce: true,
  firstLaunchFails: true,
  manyInterfaces: true,
  pagesBeforeTagFilters: true,
  rateLimits: AWS_RATE_LIMITS,
  busyActivities: 1,
};

export const PROFILES = {
  fast: { timing: DEFAULT_TIMING, quirks: DEFAULT_QUIRKS, providerPauses: false },
  aws: { timing: AWS_TIMING, quirks: AWS_QUIRKS, providerPauses: true },
};
