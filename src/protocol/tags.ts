/** Users may not set a tag that starts with this. */
export const TAG_PREFIX = "berth:";

/** Matches a key, in lower case, that a user may not set. */
export const RESERVED_TAG = /^(aws|berth):/;
export const RESERVED_TAGS_NOTE = `aws: and ${TAG_PREFIX} are reserved`;

/** AWS allows no more on a resource. */
export const MAX_TAGS = 50;

/** Tags that change while a group runs. An agent writes no others, except to put back one of `KEPT_TAGS`. */
export const STATE_TAG_PREFIX = `${TAG_PREFIX}state:` as const;

/** Followed by a target's name. */
export const TARGET_TAG_PREFIX = `${TAG_PREFIX}target:` as const;

/** The tags by which a running group describes itself. Running servers hold them, so none may change its meaning. */
export const TAG = {
  group: "berth:group",
  server: "berth:server",
  /**
   * A random id from Terraform's state, which tells apart two deployments of one name. It is on pinned interfaces,
   * data volumes, instances and Auto Scaling groups. The servers' role goes by it.
   */
  deployment: "berth:deployment",
  /** The name of a pinned interface, also on its Elastic IP. */
  interface: "berth:interface",
  deviceIndex: "berth:device-index",
  /** On the interface whose address the other servers know this one by. */
  peer: "berth:peer",
  /** On an interface that is meant to have an Elastic IP. */
  public: "berth:public",
  /** On a server's first interface, from its first launch by Auto Scaling until it retires. The budget misses it from then on. */
  launched: "berth:launched",
  /** On the first interface of a server without a health check: the ports of `ingress` and `targets`, such as `tcp/80 udp/60-61`. */
  ports: "berth:ports",
  /** With `secondaryElasticIps`: how many Elastic IPs the interface is meant to have. */
  elasticIps: "berth:elastic-ips",
  /** The seconds for the health check and for `stop`. On a server's first interface, or in instance mode on its instance. */
  timeouts: "berth:timeouts",
  /** In instance mode with `stepDown`. Terraform removes it from an instance some time before it takes that down. */
  wanted: "berth:wanted",
  /** On a data volume that is mounted, as the spec first had it. */
  filesystem: "berth:filesystem",
  /** The name of a data volume. */
  volume: "berth:volume",
  /** In its place, on a volume that a restore has set aside. */
  kept: "berth:kept",
  /** Picks the volumes of a snapshot schedule. */
  snapshots: "berth:snapshots",
  retired: "berth:retired",

  // On an Auto Scaling group. The agent reads the rollout's settings from here, so changing them replaces no server.
  revision: "berth:revision",
  maxUnavailable: "berth:max-unavailable",
  rollback: "berth:rollback",
  /** With `stepDown`: a hash of the image, scripts and files, which is the same for the servers that share them. */
  build: "berth:build",
  takeOverFrom: "berth:take-over-from",
  /** The spec's `standby`, by which the commands know of a warm pool that has been deleted. */
  standby: "berth:standby",

  /** `ON_TRIAL` until the agent says that one of this Auto Scaling group's instances has passed its checks. */
  proven: "berth:state:proven",
  /** The agent's: the instance named here is about to take its predecessor down. */
  claim: "berth:state:claim",
  /** The agent's: a `HealthReport` of the instance that is in service. */
  health: "berth:state:health",
  /** A running spare's: a `HealthReport` that is `ready` while it hears its server. */
  spare: "berth:state:spare",
  /** The instance in service and an epoch second: its spare's pings have stopped, and it lives. */
  alive: "berth:state:alive",
  /** A roll's: until this epoch second, the group's successors take no notice of the ready check. */
  ignoreReady: "berth:state:ignore-ready",
  /** The id of an instance that is in maintenance: on its Auto Scaling group, or on itself if it has none. */
  maintenance: "berth:state:maintenance",
  /** A `Request`, in the same place. On an Auto Scaling group, its `Answer` then takes its place. */
  request: "berth:state:request",
  /** On an instance whose tags are in its metadata only because a command has put them there. */
  shown: "berth:state:shown",
  /** On an instance that a roll has yet to recycle. */
  recycle: "berth:state:recycle",
  /** A roll or a spare is about to terminate this Auto Scaling group's instance. Until this epoch second, the server counts as down. */
  lock: "berth:state:lock",
  /** A roll relaunched this Auto Scaling group; the agent reads this time in place of the group's creation time. */
  revived: "berth:state:revived",

  /** The agent's, on a server's first interface. While the instance named here holds that, it changes in place and counts as down. */
  turn: "berth:state:turn",
  /** The agent's, in the same place: those of `ports` on which the server listens. */
  listening: "berth:state:listening",

  /** The agent's, in the same place, until it has halted a roll: `<instance id> <epoch second> <why its stop was not clean>`. */
  unclean: "berth:state:unclean",

  /** The agent's, on a data volume: it has been mounted, so it is never formatted again. */
  used: "berth:state:used",

  /** AWS's own. */
  autoScalingGroup: "aws:autoscaling:groupName",
} as const;

/** Only an Auto Scaling group whose tag `proven` has this value resigns when a launch fails. */
export const ON_TRIAL = "false";

/** The values of the tag `rollback`. `unstarted` goes back only from a successor that never ran `start`. */
export const ROLLBACK = { always: "true", unstarted: "unstarted", never: "false" } as const;

/** By these an Auto Scaling group is found. */
export const IDENTIFYING_TAGS = [TAG.deployment, TAG.group, TAG.server];

/** An agent puts these back on its Auto Scaling group. Terraform cannot, since it has to ignore the agents' tags. */
export const KEPT_TAGS = [...IDENTIFYING_TAGS, TAG.revision, TAG.maxUnavailable, TAG.rollback, TAG.standby];

export function isProven(tags: Readonly<Record<string, string | undefined>>): boolean {
  return (tags[TAG.proven] ?? ON_TRIAL) !== ON_TRIAL;
}
