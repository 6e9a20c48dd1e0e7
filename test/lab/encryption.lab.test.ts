/** How the lab's account encrypts new disks. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Lab, type Network, type Params } from ".";
import { AWS_EBS_KEY } from "./aws/encryption";
import type { Encryption } from "./world";

const KEY_ID = "11111111-1111-4111-8111-111111111111";
const KEY = AWS_EBS_KEY.replace(/key\/.*/, `key/${KEY_ID}`);

let lab: Lab;
let net: Network;

beforeAll(async () => {
  lab = await Lab.start({ sharedProvider: false });
  net = await lab.network();
});
afterAll(() => lab?.stop());

const ec2 = (action: string, params: Params) => lab.call("ec2", action, params);
const newVolume = (params: Params) => ec2("CreateVolume", { AvailabilityZone: net.zones[0], Size: 1, ...params });

function setAccount(settings: Partial<Encryption>): void {
  lab.world.encryption = { byDefault: false, defaultKey: "alias/aws/ebs", aliases: { "alias/data": KEY }, ...settings };
}

test.each<[string, Partial<Encryption>, Params, string | undefined]>([
  ["unencrypted", {}, { Encrypted: false }, undefined],
  ["unencrypted, where the account encrypts", { byDefault: true }, { Encrypted: false }, AWS_EBS_KEY],
  ["encrypted, where the default key is a customer's", { defaultKey: KEY }, { Encrypted: true }, KEY],
  ["by a key's id", {}, { Encrypted: true, KmsKeyId: KEY_ID }, KEY],
  ["by an alias", {}, { Encrypted: true, KmsKeyId: "alias/data" }, KEY],
  ["by an alias's ARN", {}, { Encrypted: true, KmsKeyId: KEY.replace(/key\/.*/, "alias/data") }, KEY],
])("the key of a volume or a root disk that is asked for %s", async (_, account, Ebs, key) => {
  setAccount(account);
  const { volumeId } = await newVolume(Ebs);
  const { instancesSet } = await ec2("RunInstances", {
    ImageId: net.images[0],
    InstanceType: "t3.small",
    SubnetId: net.subnetIds[0],
    BlockDeviceMapping: [{ DeviceName: "/dev/xvda", Ebs }],
  });
  const root = lab.volumes().find(({ attachment }) => attachment?.instanceId === instancesSet[0].instanceId);
  for (const disk of [lab.world.volumes.get(volumeId), root]) {
    expect(disk).toMatchObject({ encrypted: key !== undefined, kmsKeyId: key });
  }
});

test("a volume from a snapshot has the snapshot's key", async () => {
  setAccount({});
  const { volumeId } = await newVolume({ Encrypted: true, KmsKeyId: KEY });
  const { snapshotId } = await ec2("CreateSnapshot", { VolumeId: volumeId });
  expect((await newVolume({ SnapshotId: snapshotId })).kmsKeyId).toBe(KEY);
});
