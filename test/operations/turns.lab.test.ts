/** A destroy-first group, rolled by plain applies alone. */
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import type { Params } from "../lab";
import { Deployment, subnetsFor, useLab } from "../scenarios/deployment";
import { variants } from "../support/thorough";

const shared = useLab();

test.each(
  variants<[string, Partial<Spec>]>(
    [["pinned", { interfaces: { main: { deviceIndex: 0 } } }]],
    [["instance", { mode: "instance" }]],
  ),
)("%s servers take a new image and script one apply each, and never two", async (name, layout) => {
  const { lab, net } = shared;
  const spec = { name, instanceType: "t3.small", servers: ["a", "b"], volumes: { data: { sizeGib: 1 } }, ...layout };
  const group = new Deployment(lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a", "b"]) });
  await group.tf.apply();
  const [a, b] = [group.server("a"), group.server("b")];
  const refusal = async () => (await group.tf.tryPlan()).stderr.replace(/\s+/g, " ");
  const expectReplaced = (server: string, { identity, instance }: typeof a) => {
    expect(group.server(server)).toMatchObject({ identity, whole: true, instance: { imageId: net.images[1] } });
    expect(lab.world.instances.get(group.server(server).instance!.id)!.userData).not.toBe(
      lab.world.instances.get(instance!.id)!.userData,
    );
  };

  group.regenerate({ start: "true" });
  group.set({ ami_id: net.images[1] });
  expect(await refusal()).toContain("set rollout.turns to do so by plain applies");

  await group.regenerate({ rollout: { turns: {} } }).tf.apply();
  expect([group.server("a"), group.server("b")]).toEqual([a, b]);
  expect((await group.outputs()).awaiting_turn).toEqual(["a", "b"]);
  // An instance that is lost meanwhile must not launch on what that apply has removed.
  const attributesOf = async (type: string): Promise<Params[]> =>
    (await group.tf.state()).resources
      .filter((it: Params) => it.mode === "managed" && it.type === type)
      .map((it: Params) => it.instances[0].attributes);
  expect((await attributesOf("aws_autoscaling_group")).map((it) => Number(it.launch_template[0].version))).toEqual(
    (await attributesOf("aws_launch_template")).map((it) => it.latest_version),
  );

  group.set({ turns: { a: 1, b: 1 } });
  expect(await refusal()).toContain("change one server's turn in each apply");

  await group.set({ turns: { a: 1 } }).tf.apply();
  expectReplaced("a", a);
  expect(group.server("b")).toEqual(b);
  expect((await group.outputs()).awaiting_turn).toEqual(["b"]);

  const done = group.server("a");
  await group.set({ turns: { a: 1, b: 1 } }).tf.apply();
  expectReplaced("b", b);
  expect(group.server("a")).toEqual(done);
  expect((await group.outputs()).awaiting_turn).toEqual([]);

  group.regenerate({ rollout: {} }).set({ turns: undefined });
  expect(await group.changes("aws_instance", "aws_autoscaling_group")).toEqual({});
});
