/** Which key a new disk gets: the account's settings for EBS, and the names by which a key may be given. */
import type { Params, Snapshot, Volume, World } from "../world";
import { ACCOUNT_ID, REGION, type Actions } from "./cloud";
import { refuse } from "./wire";

const KMS = `arn:aws:kms:${REGION}:${ACCOUNT_ID}`;

/** The key that AWS manages, `alias/aws/ebs`. */
export const AWS_EBS_KEY = `${KMS}:key/00000000-0000-4000-8000-00000000aebc`;

/**
 * A key may be given by id, alias, ARN or alias ARN, and is always described by its ARN. [EC2 API, CreateVolume]
 * AWS accepts an unknown alias and then deletes the volume; the lab refuses it at once.
 */
export function keyArnOf(world: World, given: string): string {
  const alias = /^(?:arn:.*:)?(alias\/.+)$/.exec(given)?.[1];
  if (!alias) return given.startsWith("arn:") ? given : `${KMS}:key/${given}`;
  if (alias === "alias/aws/ebs") return AWS_EBS_KEY;
  return keyArnOf(world, world.encryption.aliases[alias] ?? refuse("InvalidKMSKey.Id", `${given} is not found`));
}

/** For CreateVolume's parameters or a block device mapping. [EBS guide, encryption-examples, "Encryption outcomes"] */
export function encryptionOf(
  world: World,
  { Encrypted, KmsKeyId }: Params,
  snapshot?: Snapshot,
): Pick<Volume, "encrypted" | "kmsKeyId"> {
  const { byDefault, defaultKey } = world.encryption;
  if (Encrypted !== "true" && !snapshot?.encrypted && !byDefault) return { encrypted: false, kmsKeyId: undefined };
  return { encrypted: true, kmsKeyId: keyArnOf(world, KmsKeyId ?? snapshot?.kmsKeyId ?? defaultKey) };
}

export const encryptionActions: Actions = {
  GetEbsEncryptionByDefault: (_, { world }) => ({ ebsEncryptionByDefault: world.encryption.byDefault }),
  EnableEbsEncryptionByDefault: (_, { world }) => ({ ebsEncryptionByDefault: (world.encryption.byDefault = true) }),
  DisableEbsEncryptionByDefault: (_, { world }) => ({ ebsEncryptionByDefault: (world.encryption.byDefault = false) }),
  GetEbsDefaultKmsKeyId: (_, { world }) => ({ kmsKeyId: world.encryption.defaultKey }),
  ModifyEbsDefaultKmsKeyId: ({ KmsKeyId }, { world }) => ({
    kmsKeyId: (world.encryption.defaultKey = keyArnOf(world, KmsKeyId)),
  }),
};
