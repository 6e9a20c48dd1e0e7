/** Data volumes whose key the spec does not spell out as AWS does. */
import { beforeEach, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { isAllowed } from "../agent/takeover/iam";
import { AWS_EBS_KEY } from "../lab/aws/encryption";
import { Deployment, subnetsFor, useLab } from "./deployment";

const shared = useLab();

const keyOf = (digit: number) => AWS_EBS_KEY.replace(/aebc$/, `000${digit}`);
const [ALIASED, DEFAULT, OF_SNAPSHOT, OF_EXISTING, STRANGERS] = [keyOf(1), keyOf(2), keyOf(3), keyOf(4), keyOf(5)];
const ALIAS = AWS_EBS_KEY.replace(/key\/.*/, "alias/data");

beforeEach(() => {
  shared.lab.world.encryption = { byDefault: true, defaultKey: DEFAULT, aliases: { "alias/data": ALIASED } };
});

function define(name: string, more: Partial<Spec>): Deployment {
  const { lab, net } = shared;
  const spec: Spec = { name, instanceType: "t3.small", servers: ["a"], ...more };
  return new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a", "b"]) });
}

const keysOf = (group: string) =>
  Object.fromEntries(
    shared.lab
      .volumes({ "berth:group": group })
      .flatMap(({ tags, kmsKeyId }) => (tags["berth:volume"] ? [[tags["berth:volume"], kmsKeyId]] : [])),
  );

/** The keys that the group's role lets EBS use. */
async function usableKeys({ tf }: Deployment): Promise<string[]> {
  const resources: { type: string; instances: { attributes: { policy: string } }[] }[] = (await tf.state()).resources;
  const policies = resources
    .filter(({ type }) => type === "aws_iam_role_policy")
    .map(({ instances }) => JSON.parse(instances[0]!.attributes.policy));
  const context = { "kms:GrantIsForAWSResource": "true", "kms:ViaService": "ec2.us-east-1.amazonaws.com" };
  const usable = [];
  for (const resource of [ALIASED, DEFAULT, OF_SNAPSHOT, OF_EXISTING, STRANGERS]) {
    const allows = (action: string) => isAllowed(policies, { action, resource, context });
    if ((await allows("kms:CreateGrant")) && (await allows("kms:Decrypt"))) usable.push(resource);
  }
  return usable;
}

test("a key by alias, and encrypted: false where the account encrypts, leave an empty plan", async () => {
  const volumes = { aliased: { sizeGib: 1, kmsKeyArn: ALIAS }, plain: { sizeGib: 1, encrypted: false } };
  const group = define("settled", { volumes });
  await group.tf.apply();
  expect(keysOf("settled")).toEqual({ aliased: ALIASED, plain: DEFAULT });
  expect(await group.changes()).toEqual({});

  shared.lab.world.encryption.aliases["alias/data"] = STRANGERS;
  expect(await group.changes()).toEqual({});
  expect(await usableKeys(group)).toEqual([ALIASED, DEFAULT]);
});

test.each([
  ["created first", {}],
  ["destroyed first", { interfaces: { main: { deviceIndex: 0 } } }],
])("servers that are %s may use the keys that their volumes have, before they launch", async (order, layout) => {
  const { lab, net } = shared;
  const name = order.replace(" ", "-");
  const create = (KmsKeyId: string) =>
    lab.call("ec2", "CreateVolume", { AvailabilityZone: net.zones[0], Size: 1, Encrypted: true, KmsKeyId });
  const { snapshotId } = await lab.call("ec2", "CreateSnapshot", { VolumeId: (await create(OF_SNAPSHOT)).volumeId });
  const { volumeId } = await create(OF_EXISTING);
  const group = define(name, {
    ...layout,
    volumes: { fresh: { sizeGib: 1 }, restored: { sizeGib: 1 }, existing: { sizeGib: 1 } },
    servers: { a: { volumes: { restored: { snapshotId }, existing: { id: volumeId } } } },
  });
  const span = lab.mark();
  await group.tf.apply();

  expect(keysOf(name)).toEqual({ fresh: DEFAULT, restored: OF_SNAPSHOT, existing: OF_EXISTING });
  expect(await usableKeys(group)).toEqual([DEFAULT, OF_SNAPSHOT, OF_EXISTING]);
  const actions = span.writes.map(({ action }) => action);
  expect(actions.lastIndexOf("PutRolePolicy")).toBeLessThan(actions.indexOf("CreateAutoScalingGroup"));
  expect(await group.changes()).toEqual({});
});

test("a volume that is not encrypted gives the role no key", async () => {
  shared.lab.world.encryption.byDefault = false;
  const group = define("plain", { volumes: { data: { sizeGib: 1, encrypted: false } } });
  await group.tf.apply();
  expect(keysOf("plain")).toEqual({ data: undefined });
  expect(await usableKeys(group)).toEqual([]);
});
