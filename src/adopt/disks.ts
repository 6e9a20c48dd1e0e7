import type { Volume } from "@aws-sdk/client-ec2";
import type { Spec } from "../spec";

type DiskSettings = Pick<NonNullable<Spec["rootVolume"]>, "type" | "iops" | "throughput" | "encrypted" | "kmsKeyArn">;

const GP3 = { iops: 3000, throughput: 125 };

/** A disk in the spec's words, without the defaults and without the figures that follow from its size. */
export function diskSettingsOf({ VolumeType, Iops, Throughput, Encrypted, KmsKeyId }: Volume): DiskSettings {
  const isGp3 = VolumeType === "gp3";
  return {
    // The spec refuses a type that it does not know, by name.
    type: isGp3 ? undefined : (VolumeType as DiskSettings["type"]),
    iops: VolumeType?.startsWith("io") || (isGp3 && Iops !== GP3.iops) ? Iops : undefined,
    throughput: isGp3 && Throughput !== GP3.throughput ? Throughput : undefined,
    encrypted: Encrypted ? undefined : false,
    kmsKeyArn: KmsKeyId || undefined,
  };
}
