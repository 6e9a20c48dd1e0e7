import { expect, test } from "@jest/globals";
import { ELASTIC_IP, INSTANCE_MODE, onShift, PAIR, SINGLE, VOLUME } from "./shift";

// Someone changes things in AWS's console.

const shift = onShift();

test("a server whose Auto Scaling group is deleted counts as down, and a roll brings it back first", async () => {
  const operator = await shift.deploy(PAIR);
  const { lab } = shift.site;
  const pass = operator.judge.strike("b");
  const AutoScalingGroupName = operator.groupOf("b").name;
  await lab.call("autoscaling", "DeleteAutoScalingGroup", { AutoScalingGroupName, ForceDelete: true });
  await operator.wait(120);
  pass();

  operator.use("v2");
  expect((await operator.apply()).code).toBe(1);
  expect(operator.clients.images()).toEqual({ a: "v1", b: "down" });

  expect((await operator.roll()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v2", b: "v2" });
  expect((await operator.plan()).code).toBe(0);
  await lab.waitFor("one group for each server", () => lab.groups().length === 2);

  // A server that has never served is not missed.
  operator.edit({ servers: { c: {} }, subnetIds: { c: shift.site.network.subnetIds[2] } });
  operator.use("v3");
  expect((await operator.apply()).code).toBe(0);
});

test("an Auto Scaling group that has lost its tags gets them back, from its instance or from the next", async () => {
  const operator = await shift.deploy(SINGLE);
  const { lab } = shift.site;
  const group = operator.groupOf("a");
  const before = { ...group.tags };
  const untag = (keys: string[]) =>
    lab.call("autoscaling", "DeleteTags", { Tags: keys.map((Key) => ({ ResourceId: group.name, Key })) });
  const keys = Object.keys(before).filter((key) => key.startsWith("berth:"));
  await operator.wait(1000);

  await untag(keys);
  const { code, servers } = await operator.status();
  expect([code, servers[0]!.health]).toEqual([1, "silent"]);
  expect(servers[0]!.problems.join()).toContain(`${group.name} has lost its tags`);
  await operator.wait(150);
  expect({ ...group.tags, "berth:state:health": "" }).toEqual({ ...before, "berth:state:health": "" });

  for (const lost of [["berth:state:proven"], keys]) {
    const { id } = operator.guestOf("a");
    await untag(lost);
    await lab.call("ec2", "TerminateInstances", { InstanceId: [id], SkipOsShutdown: true });
    await operator.wait(10);
    await operator.settle();
    expect(operator.groupOf("a").name).toBe(group.name);
    expect(await operator.healths()).toEqual({ a: "up" });
  }
});

test.each(["berth:deployment", "berth:server"])(
  "a successor takes nothing while the Auto Scaling group that it has to fence lacks %s",
  async (Key) => {
    const operator = await shift.deploy(SINGLE);
    const { lab, clock } = shift.site;
    const [{ name }, { id }] = [operator.groupOf("a"), operator.guestOf("a")];
    const isSuccessor = ({ caller }) => caller.startsWith("i-") && caller !== id;
    const since = lab.calls.length;
    // The successor has seen the group by the time that it claims its turn. The tag then stays away for a minute.
    const untag = async () => {
      void clock.idle(60_000).then(lab.inject({ kind: "throttle", action: "CreateOrUpdateTags", caller: id }));
      await lab.call("autoscaling", "DeleteTags", { Tags: [{ ResourceId: name, Key }] });
    };
    const isClaim = (call) => isSuccessor(call) && JSON.stringify(call.params).includes("berth:state:claim");
    lab.inject({ kind: "hold", action: "CreateOrUpdateTags", when: isClaim, times: 1, until: untag });

    operator.use("v2");
    expect((await operator.apply()).code).toBe(0);

    const steps = lab.calls
      .slice(since)
      .filter((call) => call.action === "DeleteTags" || isSuccessor(call))
      .map(({ action }) => action)
      .filter((action) => /DeleteTags|SetDesiredCapacity|NetworkInterface$/.test(action));
    expect(steps.slice(0, 2)).toEqual(["DeleteTags", "SetDesiredCapacity"]);
    expect(operator.clients.images()).toEqual({ a: "v2" });
  },
);

test("a volume that has been grown is refused in the plan, while the server still runs", async () => {
  const operator = await shift.deploy([SINGLE, INSTANCE_MODE, VOLUME]);
  const [volume] = operator.guestOf("a").machine.volumes();
  await shift.site.lab.call("ec2", "ModifyVolume", { VolumeId: volume!.id, Size: 30 });
  operator.use("v2");

  for (const { output } of [await operator.roll(), await operator.apply()]) {
    expect(output.replace(/\s+/g, " ")).toContain("Volume data of server a has 30 GiB, and cannot shrink to 10");
  }
  expect(operator.clients.images()).toEqual({ a: "v1" });

  // Whatever else AWS refuses of a server's parts, a roll learns it before it ends the instance.
  operator.edit({ volumes: { data: { sizeGib: 40 } } });
  const lift = shift.site.lab.inject({ kind: "error", action: "ModifyVolume", code: "VolumeModificationRateExceeded" });
  expect((await operator.roll()).output).toContain("VolumeModificationRateExceeded");
  expect(operator.clients.images()).toEqual({ a: "v1" });

  lift();
  expect((await operator.roll()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v2" });
});

test.each([
  ["autoscaling", {}],
  ["instance", INSTANCE_MODE],
])("in %s mode a roll puts Elastic IPs back, and keeps the instances", async (_, mode) => {
  const operator = await shift.deploy([PAIR, ELASTIC_IP, mode]);
  const { lab } = shift.site;
  const ids = ["a", "b"].map((server) => operator.guestOf(server).id);
  for (const { tags, association } of lab.world.addresses.values()) {
    if (tags["berth:group"] !== operator.spec.name) continue;
    operator.judge.strike(tags["berth:server"]!)();
    await lab.call("ec2", "DisassociateAddress", { AssociationId: association!.id });
  }

  expect((await operator.roll()).output).toContain("Done: 2 of 2 up");
  expect(["a", "b"].map((server) => operator.clients.servingOf(server)?.id)).toEqual(ids);
});

test("a roll refuses to strand the root module's target attachments, and names what else follows the instances", async () => {
  const { lab, network } = shift.site;
  const arn = await lab.targetGroup({ ...network, type: "instance" });
  const attachments = `resource "aws_lb_target_group_attachment" "web" {
    for_each         = module.group.instance_ids
    target_group_arn = "${arn}"
    target_id        = each.value
  }`;
  const note = 'resource "terraform_data" "note" { input = module.group.instance_ids["a"] }';
  const patch = [PAIR, INSTANCE_MODE, { instanceOutputs: true }];
  const operator = await shift.deploy(patch, { "attachments.tf": attachments, "note.tf": note });

  const refusal = /aws_lb_target_group_attachment\.web\["a"\][^]*aws_lb_target_group_attachment\.web\["b"\][^]*targets/;
  expect(await operator.roll("--recycle")).toMatchObject({ code: 1, output: expect.stringMatching(refusal) });
  expect(lab.world.targets.map(({ state }) => state)).toEqual(["healthy", "healthy"]);

  operator.tf.write({ "attachments.tf": "" });
  await operator.apply();
  const { code, output } = await operator.roll("--recycle", "--server", "a");
  expect([code, output]).toEqual([
    0,
    expect.stringContaining("Run terraform apply, since these still name an old instance: terraform_data.note"),
  ]);
});
