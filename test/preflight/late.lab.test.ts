/** What a successor would find only once its predecessor is gone. */
import { expect, test } from "@jest/globals";
import { useLab } from "../scenarios/deployment";
import { groupOf, LAYOUTS, refusalOf } from "./group";

const shared = useLab();

const data = (filesystem: "ext4" | "xfs") => ({ volumes: { data: { sizeGib: 1, mountPoint: "/data", filesystem } } });

test("another filesystem for a volume is refused, until someone says that it holds that one", async () => {
  const group = groupOf(shared, data("ext4"));
  await group.tf.apply();

  expect(await refusalOf(group.regenerate(data("xfs")))).toContain("Volume data of server a was made for ext4");
  const volume = shared.lab.volumes().find(({ tags }) => tags["berth:filesystem"])!;
  delete volume.tags["berth:filesystem"];
  expect((await group.tf.tryPlan()).code).toBe(0);
});

test("a destroy-first server is not replaced while a secret is missing, which blocks no other plan", async () => {
  const { lab } = shared;
  const secret = (secretsManager: string) => ({ secrets: { "/etc/key": { secretsManager } } });
  const { ARN } = await lab.call("secretsmanager", "CreateSecret", { Name: "prod/key-2", SecretString: "value" });
  const group = groupOf(shared, { ...LAYOUTS.pinned, ...secret("prod/key-2") });
  await group.tf.apply();

  for (const id of ["prod/key", ARN.replace("key-2", "key-3")])
    expect(await refusalOf(group.regenerate(secret(id)))).toContain(`Secrets Manager has no ${id}.`);
  for (const id of [ARN, ARN.replace(lab.accountId, "210987654321")])
    expect((await group.regenerate(secret(id)).tf.tryPlan()).code).toBe(0);

  await lab.call("secretsmanager", "DeleteSecret", { SecretId: ARN, ForceDeleteWithoutRecovery: true });
  expect(await group.regenerate(secret("prod/key-2")).changes()).toEqual({});
});
