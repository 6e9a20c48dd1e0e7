import { DataAwsSsmParameter } from "@cdktf/provider-aws/lib/data-aws-ssm-parameter";
import { coalesce, lookup, shortHash, type Value, type ValueMap } from "../../hcl";
import { type LaunchValue, launchValuesOf } from "../../protocol";
import type { FullSpec, Server } from "../../spec";
import type { Context } from "../core/context";
import type { Launch } from "./runner";

// What an instance and a launch template have in common.

/** The inputs that differ by server. The others are printed once. */
const OF_SERVER = ["image", "instance_type", "eth0", "user_data"];

/** The values that a server is launched with, as Terraform has them. */
export function launchInputsOf(context: Context, launch: Launch, eth0: Value | undefined): LaunchValue<Value>[] {
  const { spec, lifecycle, minHealthySeconds } = context.group;
  const { server } = launch.identity;
  const inputs = launchValuesOf<Value>(spec, {
    image: imageOf(context, server),
    instance_type: instanceTypeOf(context, server),
    eth0,
    user_data: launch.userData.fingerprint,
    instance_profile: launch.permissions.profileName,
    security_group: launch.firewall.securityGroup?.id,
    boot_public_ip: lifecycle === "handover" ? context.input("boot_public_ip") : undefined,
    egress_interface: context.group.egress,
    min_healthy: minHealthySeconds,
  });
  const variables: ValueMap = variableSettingsOf(context);
  return inputs.filter(({ inUserData }) => !inUserData).map((it) => ({ ...it, value: variables[it.name] ?? it.value }));
}

/** The launch inputs that a module's caller may give, if the spec has them. */
export function variableSettingsOf(
  context: Context,
): Partial<Record<"key_name" | "root_size" | "root_kms_key", Value>> {
  const { keyName, rootVolume } = context.group.spec;
  return {
    key_name: keyName && context.input("key_name"),
    root_size: rootVolume.sizeGib && context.input("root_size_gib"),
    root_kms_key: rootVolume.kmsKeyArn && context.input("root_kms_key_arn"),
  };
}

export function hashOfInputs(context: Context, inputs: readonly LaunchValue<Value>[]): Value {
  const values = inputs.filter(({ name }) => OF_SERVER.includes(name)).map(({ value }) => value);
  const shared = inputs.filter(({ name }) => !OF_SERVER.includes(name));
  if (shared.length > 0) {
    const comment = "The settings that all servers share, and that only a new instance can take.";
    values.push(context.once("machine", () => context.main.local("machine", byName(shared), comment)));
  }
  const [only, ...others] = values;
  return shortHash(only !== undefined && others.length === 0 ? only : values);
}

export function byName(inputs: readonly LaunchValue<Value>[]): ValueMap {
  return Object.fromEntries(inputs.map(({ name, value }) => [name, value]));
}

export function imageOf(context: Context, server: Server): Value {
  return lookup(context.input("server_ami_ids"), [server.name], groupImage(context));
}

function groupImage(context: Context): Value {
  const name = context.group.spec.amiSsmParameter;
  if (!name) return context.input("ami_id");
  return context.once("image", () => {
    const parameter = context.main.add(DataAwsSsmParameter, "image", { name });
    return context.main.local("ami_id", coalesce(context.input("ami_id"), parameter.get("insecure_value")));
  });
}

export function instanceTypeOf(context: Context, server: Server): Value {
  return lookup(context.input("server_instance_types"), [server.name], context.input("instance_type"));
}

export function metadataOptionsOf(spec: FullSpec): ValueMap {
  return { httpEndpoint: "enabled", httpTokens: spec.metadataTokens, httpPutResponseHopLimit: spec.metadataHopLimit };
}

export function rootDiskOf(context: Context): ValueMap {
  const { type, iops, throughput, encrypted } = context.group.spec.rootVolume;
  const { root_size: volumeSize, root_kms_key: kmsKeyId } = variableSettingsOf(context);
  return { volumeSize, volumeType: type, iops, throughput, encrypted, kmsKeyId };
}
