/** A state of 0.1.0 has no deployment's id. It opens with all that it has, or the plan names the step to take first. */
import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import type { Workspace } from "../lab";
import { spawnBerth } from "../roll/command";
import { type Deployment, useLab } from "./deployment";
import { deployRelease, SERVERS } from "./released";

const shared = useLab();

test.concurrent("a group that hands over is sent to 0.2.0 first, whose state the plan accepts", async () => {
  const group = await deployRelease(shared, "0.1.0/autoscaling", "handover");
  const { stderr } = await group.regenerate({}).set({ allow_all_at_once: true }).tf.tryPlan();
  expect(stderr.replace(/\s+/g, " ")).toMatch(/Upgrade to Berth 0\.2\.0 and roll once/);
  expect(stderr.match(/Error: /g)).toHaveLength(1);

  // All that the plan needs of that step is the id, which 0.2.0 keeps in this resource.
  const { tf } = group;
  const id = 'resource "terraform_data" "deployment" {}\n';
  await tf.write({ "id.tf": id }).apply({ args: ["-target=terraform_data.deployment"] });
  await tf.run(["state", "mv", "terraform_data.deployment", "module.group.terraform_data.deployment"]);
  tf.write({ "id.tf": "" });
  expect((await tf.tryPlan()).stderr).toBe("");
});

/** No released module of 0.1.0 pins eth0, so this makes one of a copy of the module that hands over. */
function pinEth0(tf: Workspace): void {
  for (const name of SERVERS) {
    const file = `group/server-${name}.tf`;
    const eth0 = `network_interfaces {\n network_interface_id = aws_network_interface.${name}_main.id\n device_index = 0\n }`;
    const pinned = readFileSync(tf.path(file), "utf8")
      .replace('"berth:device-index" = "1"', '"berth:device-index" = "0"')
      .replace(/network_interfaces \{[^}]*\}/, eth0)
      .replace(/vpc_zone_identifier .*/, `availability_zones = [data.aws_subnet.${name}.availability_zone]`)
      .replace(/create_before_destroy = true|aws_autoscaling_group\.\w,/g, "");
    tf.write({ [file]: pinned });
  }
}

async function expectDirectUpgrade(group: Deployment): Promise<void> {
  const before = SERVERS.map((name) => group.server(name));
  await group.set({ allow_all_at_once: true }).tf.apply();

  for (const [index, name] of SERVERS.entries()) {
    expect(group.server(name)).toMatchObject({ identity: before[index]!.identity, whole: true });
    expect(group.server(name).instance!.id).not.toBe(before[index]!.instance!.id);
  }
  expect(await group.changes()).toEqual({});
}

test.concurrent("in instance mode, one apply keeps every interface, address and volume", async () => {
  const group = await deployRelease(shared, "0.1.0/instance", "instance");
  const { file } = await group.regenerate({}).set({ allow_all_at_once: true }).tf.plan();
  const { stderr } = await spawnBerth(shared.lab, group.tf.dir, ["check", file]).done;
  expect(stderr.match(/Upgrade to Berth 0\.2\.0/g)).toHaveLength(1);

  await expectDirectUpgrade(group);
});

test.concurrent("with a pinned eth0, one apply keeps every interface, address and volume", async () => {
  const group = await deployRelease(shared, "0.1.0/autoscaling", "pinned", pinEth0);
  const interfaces = { main: { elasticIp: true, deviceIndex: 0 } };
  await expectDirectUpgrade(group.regenerate({ interfaces }, { force: true }));
});
