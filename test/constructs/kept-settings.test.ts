import { expect, test } from "@jest/globals";
import { Aspects, type TerraformStack } from "cdktf";
import { ServerGroup } from "../../src";
import { synthesize } from "../support/stack";

const PROPS = {
  name: "g",
  instanceType: "t3.small",
  amiId: "ami-1",
  servers: ["a", "b"],
  subnetIds: { a: "subnet-1", b: "subnet-1" },
  volumes: { data: { sizeGib: 1 } },
};
const stackWith = (edit: (group: ServerGroup, stack: TerraformStack) => unknown = () => {}) =>
  synthesize((stack) => edit(new ServerGroup(stack, "g", PROPS), stack));

test("a lifecycle or a dependsOn that the app sets adds to Berth's", () => {
  const before = stackWith().resource;
  const { resource } = stackWith(({ servers, role }) => {
    servers.a!.volumes.data!.lifecycle = { ignoreChanges: ["size"] };
    servers.b!.autoScalingGroup!.lifecycle = {};
    servers.b!.autoScalingGroup!.dependsOn = [`aws_iam_role.${role!.friendlyUniqueId}`];
  });

  const { lifecycle } = before.aws_ebs_volume.g_a_data;
  expect(lifecycle).toMatchObject({ prevent_destroy: true, postcondition: [{}] });
  expect(resource.aws_ebs_volume.g_a_data.lifecycle).toEqual({
    ...lifecycle,
    ignore_changes: [...lifecycle.ignore_changes, "size"],
  });
  const group = before.aws_autoscaling_group.g_b;
  expect(group.depends_on).toContain("aws_autoscaling_group.g_a");
  expect(resource.aws_autoscaling_group.g_b).toEqual({
    ...group,
    depends_on: [...group.depends_on, "aws_iam_role.g_this"],
  });
});

test("an aspect that tags whatever has tags reaches the resources, and no lookup", () => {
  const { data, resource } = stackWith((_, stack) =>
    Aspects.of(stack).add({
      visit(node) {
        if ("tagsInput" in node) Object.assign(node, { tags: { ...(node.tagsInput as object), Stage: "test" } });
      },
    }),
  );
  expect(data).toEqual(stackWith().data);
  expect(resource.aws_ebs_volume.g_a_data.tags).toMatchObject({ Stage: "test", "berth:volume": "data" });
});
