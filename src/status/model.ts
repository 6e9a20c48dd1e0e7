import type { AgentState, Failure, Notice, Request, Standby, Trouble } from "../protocol";

/** What `berth status --json` prints, for each group. */
export interface GroupStatus {
  readonly name: string;
  /** Tells it from others of its name. Missing before its first apply. */
  readonly deployment?: string;
  readonly vpcId?: string;
  /** As its tags have it. Missing for a lifted budget. */
  readonly maxUnavailable?: number;
  readonly servers: readonly ServerStatus[];
  /** With a plan: what the next apply changes on the running servers, such as `reload for /etc/haproxy/allow.list`. */
  readonly inPlace?: readonly string[];
}

/**
 * - `up`: holds its whole identity and passes every check.
 * - `starting`: does not yet, but is within its launch timeout.
 * - `unready`: passes its own health check, but not the cluster's ready check.
 * - `unknown`: holds its identity, but neither its console nor a load balancer says whether it works.
 * - `silent`: holds its identity, but its agent has stopped reporting. It may well serve.
 * - `maintenance`: `berth maintain` has taken it out of service.
 */
export type Health = "up" | "starting" | "unready" | "unknown" | "silent" | "maintenance" | "down" | "retired";

/** Only a Nitro instance has a live console. EC2 takes a copy of the others, perhaps only when they start and stop. */
export type ConsoleKind = "live" | "copy" | "empty";

export interface ServerStatus {
  readonly name: string;
  readonly health: Health;
  /** `unknown` where only a plan can tell. */
  readonly revision: "current" | "stale" | "unknown";
  /** The keys and files in which a stale server is behind, as far as they can be told. */
  readonly staleFor: readonly string[];
  /** The instance that is, or is becoming, this server. */
  readonly instance: InstanceStatus | null;
  /** Its predecessors and successors, newest first. */
  readonly otherInstances: readonly InstanceStatus[];
  readonly interfaces: readonly InterfaceStatus[];
  readonly volumes: readonly VolumeStatus[];
  /** Those that a restore has set aside, or has made and not brought into use. */
  readonly keptVolumes: readonly VolumeStatus[];
  readonly targets: readonly TargetStatus[];
  /** Newest first. */
  readonly autoScalingGroups: readonly AutoScalingGroupStatus[];
  /** Why the server is not up. */
  readonly problems: readonly string[];
  /** What else is wrong with it, each as a sentence and the way to mend it. */
  readonly concerns: readonly string[];
  /** With a plan: a change waits for its turn in `rollout.turns`. */
  readonly awaitsTurn?: boolean;
  /** Why its last instance was not stopped cleanly, until that has halted a roll. */
  readonly uncleanStop?: { readonly instanceId: string; readonly interfaceId: string; readonly cause: string };
  /** Its instance is in the middle of a change of files or secrets, and so counts against the budget. */
  readonly isChanging: boolean;
  /** New files or secrets that it refuses, and secrets that it cannot read. It runs on the last that worked. */
  readonly notices: readonly Notice[];
  /** Only without a health check: the ports, such as `tcp/80`, on which a successor has to listen. */
  readonly heldPorts?: readonly string[];
  /** The last time that one of its agents gave up. */
  readonly lastFailure?: FailureStatus;
}

export interface FailureStatus extends Failure {
  /** The server works, and in autoscaling mode a later apply has replaced it. */
  readonly isPast: boolean;
}

export interface InstanceStatus {
  readonly id: string;
  /** EC2's state. */
  readonly state: string;
  readonly type: string;
  readonly image: string;
  readonly launchedAt: string;
  readonly autoScalingGroup?: string;
  readonly lifecycleState?: string;
  /** What its agent says of it. Missing while it is `silent`. */
  readonly agent?: AgentState;
  /** What its agent finds wrong, in the words of the check that fails. */
  readonly trouble?: Trouble;
  /** Its service has run out of time to start, and is left to finish since it may be recovering its data. */
  readonly isOverdue?: boolean;
  /** What its agent can be asked for. */
  readonly takes?: readonly Request[];
  /** When its agent last gave a sign of life. */
  readonly reportedAt?: string;
  /** Its agent should have reported by now, and has not. */
  readonly silent: boolean;
  /** Only in instance mode, where the agent reports on it. */
  readonly console?: ConsoleKind;
  /** EC2 ended it before it ran, for want of capacity or the like. */
  readonly endedAtLaunch: boolean;
  /** Why its agent gave up the launch of a new generation. Missing once an apply has tried again. */
  readonly failure?: string;
  /** An unfinished `berth roll --recycle` has yet to replace it. */
  readonly awaitsRecycling: boolean;
  readonly inMaintenance: boolean;
}

export interface PartStatus {
  readonly name: string;
  readonly id: string;
  /** The instance that it is attached to, whichever server that is. */
  readonly holder: string | null;
  /** EC2 deletes it with its holder. Only something that was adopted from elsewhere is attached that way. */
  readonly deleteOnTermination: boolean;
}

export interface VolumeStatus extends PartStatus {
  /** The snapshot that it was made from. */
  readonly fromSnapshot?: string;
  /** The newest that is complete. Only `berth status` asks for it. */
  readonly latestSnapshot?: { readonly id: string; readonly takenAt: string } | null;
}

export interface InterfaceStatus extends PartStatus {
  readonly privateIp: string | null;
  readonly publicIp: string | null;
}

export interface TargetStatus {
  readonly name: string;
  readonly arn: string;
  /** An address or an instance. */
  readonly id?: string;
  readonly port: number;
  /** The load balancer's word, or `unregistered`. */
  readonly state: string;
}

export interface SpareStatus {
  readonly id: string;
  /** A running spare is `not-watching` if it cannot hear its server, or has stopped reporting. */
  readonly state: "preparing" | "watching" | "not-watching" | "stopped" | "leaving";
}

export interface AutoScalingGroupStatus {
  readonly name: string;
  readonly desiredCapacity: number;
  readonly instanceIds: readonly string[];
  readonly launchTemplateVersion?: string;
  /** One of its instances has passed the launch hook. */
  readonly proven: boolean;
  readonly rollsBack: boolean;
  /** It does so only from a successor that has not run `start`. */
  readonly rollsBackUnstarted: boolean;
  /** Its launching instance, or a roll or a spare, has reserved the right to take this server down. */
  readonly claimedBy?: "agent" | "roll";
  /** When the claim of a roll or a spare ends. Missing once it has. */
  readonly lockedUntil?: string;
  /** Until when a roll has told the successors to take no notice of the ready check. */
  readonly ignoresReadyUntil?: string;
  /** AWS's message, while the group lacks its instance because its last launch failed. */
  readonly launchFailure?: string;
  /** What the spec asks for. */
  readonly standby?: Standby;
  /** The instances in its warm pool. They are not among the server's other instances. */
  readonly spares: readonly SpareStatus[];
  /** The server runs in another group: an apply is replacing one with the other, or was interrupted while it did. */
  readonly leftBehind: boolean;
}
