import { type Lifecycle, lifecycleOf } from "./lifecycle";

/** The resource whose input describes a group to the commands. A stack puts its construct's path before the label. */
export const MARKER = { type: "terraform_data", label: "rollout" } as const;

/** The label of the `terraform_data` whose input says, for each server, whether a change waits for its turn. */
export const AWAITING_TURN = "awaiting_turn";

/** The label of the one resource that a stack names after its group, so that it is still there under a new id. */
export const PROTECTED_SINCE = "protected_since";
export const prefixOfName = (group: string): string => `berth_${group}_`;

/** The budget, in the marker and in a tag, of a group whose servers may all be down at once. */
export const ALL_SERVERS = "all";

/** What a deployment without an id has to do, since ownership goes by that id. */
export const UPGRADE_STEP = "Upgrade to Berth 0.2.0 and roll once, and then upgrade to this release.";

/** The marker's input as it is written. A module leaves some of it to Terraform, as a `Computed`. */
export type MarkerInput<Computed = never> = {
  readonly group: string | Computed;
  /** These two spell the lifecycle, as states hold it. */
  readonly mode: "instance" | "autoscaling";
  readonly strategy: "create_first" | "destroy_first";
  /** A number in a string, or `ALL_SERVERS`. */
  readonly max_unavailable: string | Computed;
  readonly launch_timeout: number;
  /** Of volumes and Elastic IPs. A marker without it stands for the default. */
  readonly protect?: boolean;
  /** Whether the spec has one, which a plan's user data does not show. */
  readonly ready_check: boolean;
  /** Labels by name, for the active servers. */
  readonly servers: Readonly<Record<string, string>>;
  /** Each as `type.label`, without a stack's prefix. */
  readonly resources: {
    readonly shared: readonly string[];
    /** By name, for the retired servers too. */
    readonly servers: Readonly<Record<string, readonly string[]>>;
  };
};

export interface Marker {
  readonly group: string;
  readonly lifecycle: Lifecycle;
  /** How many servers may be down at once. */
  readonly maxUnavailable: number;
  /** The user has lifted the budget, which makes it the size of the group. */
  readonly allowsAllAtOnce: boolean;
  readonly launchTimeoutSeconds: number;
  readonly protects: boolean;
  readonly lacksReadyCheck: boolean;
  /** The active ones, in the order of the chain. */
  readonly servers: readonly string[];
  /** From `type.label` to its server, or to `undefined` for what the servers share. Missing if the marker names none. */
  readonly owners?: ReadonlyMap<string, string | undefined>;
}

const DEFAULT_LAUNCH_TIMEOUT_SECONDS = 900;

/** Reads the input of any resource. Undefined unless it is a marker's, and the group's name is known. */
export function readMarker(input: unknown): Marker | undefined {
  const fields: { readonly [Key in keyof MarkerInput]?: unknown } = fieldsOf(input);
  const { group, mode, strategy, max_unavailable, launch_timeout, resources } = fields;
  if (typeof group !== "string" || typeof strategy !== "string" || !fields.servers) return undefined;

  const servers = Object.keys(fieldsOf(fields.servers)).sort();
  const allowsAllAtOnce = max_unavailable === ALL_SERVERS;
  return {
    group,
    lifecycle: lifecycleOf(mode === "instance" ? mode : "autoscaling", strategy !== "create_first"),
    // A budget that is unknown until the apply is taken at its smallest.
    maxUnavailable: allowsAllAtOnce ? servers.length : Number(max_unavailable) || 1,
    allowsAllAtOnce,
    launchTimeoutSeconds: Number(launch_timeout) || DEFAULT_LAUNCH_TIMEOUT_SECONDS,
    protects: fields.protect !== false,
    lacksReadyCheck: fields.ready_check === false,
    servers,
    owners: resources ? ownersIn(resources) : undefined,
  };
}

function ownersIn(resources: unknown): Map<string, string | undefined> {
  const { shared, servers } = fieldsOf(resources);
  const lists: [string | undefined, unknown][] = [[undefined, shared], ...Object.entries(fieldsOf(servers))];
  return new Map(
    lists.flatMap(([server, list]) => (Array.isArray(list) ? list.map((it) => [String(it), server] as const) : [])),
  );
}

function fieldsOf(value: unknown): Readonly<Record<string, unknown>> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}
