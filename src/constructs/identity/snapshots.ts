import { DlmLifecyclePolicy } from "@cdktf/provider-aws/lib/dlm-lifecycle-policy";
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import { hcl, text } from "../../hcl";
import { TAG } from "../../protocol";
import { labelOf } from "../../spec";
import type { Builder } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { addServiceRole, policyOf } from "../iam/role";
import { snapshotTag } from "./volumes";

export function addSnapshotSchedules(context: Context): void {
  const build = context.main.in("snapshots.tf");
  for (const volume of context.group.volumes) {
    if (!volume.snapshots) continue;
    const { role, policy } = context.once("snapshot role", () => addSnapshotRole(context, build));
    const schedule = {
      name: volume.name,
      copyTags: true,
      createRule: { interval: volume.snapshots.everyHours, intervalUnit: "HOURS" },
      retainRule: { count: volume.snapshots.keep },
    };
    build.add(
      DlmLifecyclePolicy,
      labelOf(volume.name),
      {
        description: text`Snapshots of ${volume.name} in ${context.name}`,
        executionRoleArn: role.get("arn"),
        policyDetails: {
          resourceTypes: ["VOLUME"],
          targetTags: hcl`${snapshotTag(context, volume)}`,
          schedule: [schedule],
        },
        tags: context.plainTags,
      },
      { dependsOn: [policy] },
    );
  }
}

function addSnapshotRole(context: Context, build: Builder): { role: Ref; policy: Ref } {
  const role = addServiceRole(context, build, "snapshots", "dlm");
  const volumes = text`arn:${context.partition}:ec2:*:*:volume/*`;
  const snapshots = text`arn:${context.partition}:ec2:*::snapshot/*`;
  const ofDeployment = { StringEquals: { [`aws:ResourceTag/${TAG.deployment}`]: context.deploymentId } };
  // A schedule expires only its own snapshots, of which the oldest may be from before the deployment had an id.
  const ofGroup = { StringEquals: { [`aws:ResourceTag/${TAG.group}`]: context.name } };
  const statements = [
    {
      Effect: "Allow",
      Action: ["ec2:DescribeInstances", "ec2:DescribeSnapshots", "ec2:DescribeVolumes"],
      Resource: "*",
    },
    { Effect: "Allow", Action: "ec2:CreateSnapshot", Resource: volumes, Condition: ofDeployment },
    { Effect: "Allow", Action: ["ec2:CreateSnapshot", "ec2:CreateTags"], Resource: snapshots },
    { Effect: "Allow", Action: "ec2:DeleteSnapshot", Resource: snapshots, Condition: ofGroup },
  ];
  const policy = build.add(IamRolePolicy, "snapshots", {
    name: "snapshots",
    role: role.get("name"),
    policy: policyOf(statements),
  });
  return { role, policy };
}
