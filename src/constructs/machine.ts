import { DataAwsSsmParameter } from "@cdktf/provider-aws/lib/data-aws-ssm-parameter";
import { coalesce, lookup, type Value, type ValueMap } from "../hcl";
import type { FullSpec, Server } from "../spec";
import type { Context } from "./context";

// What an instance and a launch template have in common.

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

export function rootDiskOf({ rootVolume }: FullSpec): ValueMap {
  const { sizeGib, type, iops, throughput, encrypted, kmsKeyArn } = rootVolume;
  return { volumeSize: sizeGib, volumeType: type, iops, throughput, encrypted, kmsKeyId: kmsKeyArn };
}
