/** What a change does to a server in instance mode. In autoscaling mode it always makes a new revision. */
export type InstanceEffect =
  /** The module forces a new instance. */
  | "replace"
  /** The provider replaces the instance unasked. */
  | "force-new"
  /** The provider stops and starts the instance. A Spot instance cannot take that, and is replaced. */
  | "restart"
  | "in-place";

export interface LaunchInput {
  /** The spec key that holds the value, such as `rootVolume.type`. Without one, each reader works the value out. */
  readonly key?: string;
  /** The key's default, if that is not false. It counts as unset, so that a new row replaces no server by itself. */
  readonly default?: string | number | true;
  /** The user data holds the value, so the module need not watch it a second time. */
  readonly inUserData?: true;
  readonly instance: InstanceEffect;
  /** Arguments of `aws_instance` that the provider stops and starts the instance to change. */
  readonly restartsFor?: readonly string[];
}

/**
 * Everything that a server is launched with and cannot take while it runs. The module's revision and triggers, the
 * forecast of `berth generate` and the reading of plans all come from here, and `berth status` follows the revision.
 */
export const LAUNCH_INPUTS = {
  image: { instance: "force-new" },
  instance_type: { instance: "restart", restartsFor: ["instance_type"] },
  /** The pinned interface, or the subnet of a throwaway one. */
  eth0: { instance: "force-new" },
  user_data: { instance: "replace", restartsFor: ["user_data", "user_data_base64"] },
  instance_profile: { instance: "in-place" },
  /** The group's own. An old eth0 keeps a replaced one from being deleted until its instance is gone. */
  security_group: { instance: "in-place" },
  boot_public_ip: { instance: "in-place" },

  key_name: { key: "keyName", instance: "replace" },
  spot: { key: "spot", instance: "replace" },
  fallback_instance_types: { key: "fallbackInstanceTypes", instance: "replace" },
  placement_group: { key: "placementGroup", instance: "replace" },
  tenancy: { key: "tenancy", instance: "replace" },
  root_encrypted: { key: "rootVolume.encrypted", default: true, instance: "replace" },
  root_kms_key: { key: "rootVolume.kmsKeyArn", instance: "replace" },
  root_device: { key: "rootVolume.deviceName", instance: "in-place" },
  root_size: { key: "rootVolume.sizeGib", instance: "in-place" },
  root_type: { key: "rootVolume.type", default: "gp3", instance: "in-place" },
  root_iops: { key: "rootVolume.iops", instance: "in-place" },
  root_throughput: { key: "rootVolume.throughput", instance: "in-place" },
  metadata_tokens: { key: "metadataTokens", default: "required", instance: "in-place" },
  metadata_hop_limit: { key: "metadataHopLimit", default: 1, instance: "in-place" },
  detailed_monitoring: { key: "detailedMonitoring", instance: "in-place" },

  group: { key: "name", inUserData: true, instance: "replace" },
  egress_interface: { inUserData: true, instance: "replace" },
  launch_timeout: { key: "rollout.launchTimeoutSeconds", inUserData: true, instance: "replace" },
  min_healthy: { inUserData: true, instance: "replace" },
} as const satisfies Record<string, LaunchInput>;

/** Fields of a launch template that wait for a server's next launch. A change to any other makes the server stale. */
export const DEFERRED_TEMPLATE_FIELDS: readonly string[] = ["TagSpecifications", "SecurityGroupIds", "Groups"];

type Inputs = typeof LAUNCH_INPUTS;

/** The inputs without a spec key. A reader that lacks a value for one does not compile. */
export type DerivedInputs<Value> = {
  readonly [Name in keyof Inputs as Inputs[Name] extends { key: string } ? never : Name]: Value | undefined;
};

/** What a spec key holds. */
export type Setting = string | number | boolean | readonly Setting[] | { readonly [key: string]: Setting | undefined };

export interface LaunchValue<Value> extends LaunchInput {
  readonly name: string;
  readonly value: Value | Setting;
}

/** The inputs that are set, and whose change replaces or restarts a server of this spec. */
export function launchValuesOf<Value>(
  spec: { readonly mode: string; readonly spot: boolean },
  derived: DerivedInputs<Value>,
): LaunchValue<Value>[] {
  const byName: Readonly<Record<string, Value | undefined>> = derived;
  return Object.entries<LaunchInput>(LAUNCH_INPUTS).flatMap(([name, input]) => {
    const value = input.key === undefined ? byName[name] : settingOf(spec, input.key, input.default ?? false);
    if (value === undefined || (spec.mode === "instance" && input.instance === "in-place")) return [];
    return { ...input, name, value, instance: spec.spot && input.instance === "restart" ? "replace" : input.instance };
  });
}

export function restartingArguments(): string[] {
  return Object.values<LaunchInput>(LAUNCH_INPUTS).flatMap(({ restartsFor = [] }) => restartsFor);
}

function settingOf(spec: object, key: string, unset: Setting): Setting | undefined {
  let found: unknown = spec;
  for (const part of key.split(".")) found = (found as Readonly<Record<string, unknown>> | undefined)?.[part];
  return found === unset ? undefined : (found as Setting | undefined);
}
