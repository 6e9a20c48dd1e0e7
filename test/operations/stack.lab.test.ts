import { gunzipSync } from "node:zlib";
import { SecretsmanagerSecret } from "@cdktf/provider-aws/lib/secretsmanager-secret";
import { expect, test } from "@jest/globals";
import { TerraformOutput } from "cdktf";
import { checkPlan, ServerGroup } from "../../src";
import { expectEmptyPlan } from "../features/deployment";
import { createVolume } from "../features/surroundings";
import type { Params } from "../lab";
import { useLab } from "../scenarios/deployment";
import { stackFile } from "../support/stack";
import { filesIn } from "../support/user-data";

const shared = useLab();

test("a stack takes files and secrets that hold tokens, restores, takes turns and lists its Elastic IPs", async () => {
  const { lab, net } = shared;
  const VolumeId = await createVolume(lab, { AvailabilityZone: net.zones[0] });
  const { snapshotId } = await lab.call("ec2", "CreateSnapshot", { VolumeId });
  const file = stackFile((stack) => {
    const secret = new SecretsmanagerSecret(stack, "secret", { name: "site" });
    const main = { privateIp: "10.0.0.50", secondaryIps: ["10.0.0.52", "10.0.0.51"] };
    const group = new ServerGroup(stack, "g", {
      name: "g",
      mode: "instance",
      instanceType: "t3.small",
      amiId: net.images[0],
      subnetIds: { a: net.subnetIds[0]! },
      servers: { a: { interfaces: { main }, volumes: { data: { restoreFrom: snapshotId, keep: [] } } } },
      interfaces: { main: { elasticIp: true, secondaryElasticIps: true } },
      volumes: { data: { sizeGib: 100 } },
      ingress: [{ port: 443, vpc: true }],
      files: { "/etc/site": { content: `\${literal} ${secret.arn}\n` } },
      secrets: { "/etc/site.pem": { secretsManager: secret.arn } },
      rollout: { turns: { a: 1 } },
    });
    new TerraformOutput(stack, "ips", { value: group.allPublicIps.a!.main, staticId: true });
  });
  const tf = lab.workspace({ "cdk.tf.json": file });
  await tf.apply();
  await expectEmptyPlan(tf);

  const { resources } = await tf.state();
  const valueOf = (name: string) => resources.find((it: Params) => it.name.startsWith(name)).instances[0].attributes;
  const { arn } = valueOf("secret");
  const userData = Buffer.from(lab.instances()[0]!.userData, "base64");
  expect(Object.values(await filesIn(lab, userData))).toContain(`\${literal} ${arn}\n`);
  expect(gunzipSync(userData).toString()).toContain(` secretsmanager ${arn}')`);
  expect(JSON.parse(valueOf("g_secrets").policy).Statement[0].Resource).toEqual([arn]);
  expect(lab.volumes({ "berth:group": "g", "berth:volume": "data" })).toMatchObject([{ snapshotId }]);
  const addresses = [...lab.world.addresses.values()];
  const on = (ending: number) => addresses.find((it) => it.association!.privateIp === `10.0.0.${ending}`)!.publicIp;
  expect((await tf.outputs()).ips).toEqual([50, 52, 51].map(on));
});

test("a stack changes a file that holds a token in place, and berth check finds nothing wrong with that", async () => {
  const { lab, net } = shared;
  const stackWith = (line: string) => ({
    "cdk.tf.json": stackFile((stack) => {
      const { arn } = new SecretsmanagerSecret(stack, "secret", { name: "live" });
      new ServerGroup(stack, "live", {
        name: "live",
        instanceType: "t3.small",
        amiId: net.images[0],
        subnetIds: { a: net.subnetIds[0]! },
        servers: ["a"],
        files: { "/etc/list": { content: `${line} ${arn}`, onChange: "reload" } },
        reload: "true",
      });
    }),
  });
  const tf = lab.workspace(stackWith("one"));
  await tf.apply();
  tf.write(stackWith("${two}"));
  expect(checkPlan((await tf.plan()).json)).toEqual([]);
  const span = lab.mark();
  await tf.apply();
  await expectEmptyPlan(tf);

  expect(span.events.filter(({ kind }) => kind === "instance")).toEqual([]);
  expect(span.calls.filter(({ action }) => action === "SignalHandle")).toHaveLength(1);
  const { resources } = await tf.state();
  const { content } = resources.find((it: Params) => it.type === "aws_ssm_document" && it.name.includes("live_files"))
    .instances[0].attributes;
  const row = gunzipSync(Buffer.from(/"# (.*?)"/.exec(content)![1]!, "base64")).toString();
  expect(atob(row.trim().split(" ").at(-1)!)).toMatch(/^\$\{two\} arn:aws:secretsmanager:/);
});
