import { FAILURE_RECORD, STATE_TAG_PREFIX, TAG } from "../../protocol";

/** One statement of an IAM policy, as IAM's JSON spells it. */
export interface Statement {
  readonly Sid: string;
  readonly Effect: "Allow";
  readonly Action: string[];
  readonly Resource: string[];
  readonly Condition?: Record<string, Record<string, string | string[]>>;
}

/** What the boot agent of a group works with. Any of the strings may be a Terraform token. */
export interface AgentNeeds {
  readonly group: string;
  readonly partition: string;
  readonly volumes: boolean;
  readonly kmsKeyArns: string[];
  readonly takeOverFrom: string[];
  readonly keepsFailed?: boolean;
  /** The deployment's id, if its instances may be ended without a shutdown. */
  readonly hardFence?: string;
}

/** Lets a server report the metric that its alarm watches, in either mode. */
export const metricStatement: Statement = allow("ReportIdentity", ["cloudwatch:PutMetricData"], ["*"], {
  StringEquals: { "cloudwatch:namespace": "Berth" },
});

/**
 * What the boot agent may do in autoscaling mode.
 *
 * Resources are matched by the group's tag rather than by id, so the policy stays true for the instances and
 * Auto Scaling groups of earlier generations, which still serve during a roll.
 */
export function agentStatements(needs: AgentNeeds): Statement[] {
  return [
    ...identityStatements(needs),
    ...recordStatements(needs),
    ...scalingStatements(needs),
    ...fenceStatements(needs),
    ...(needs.kmsKeyArns.length > 0 ? keyStatements(needs.kmsKeyArns) : []),
    ...cutOverStatements(needs),
  ];
}

/**
 * Target groups belong to the caller and carry no tag of ours, so these statements name them. An earlier generation
 * can leave a target group that was since swapped only while a policy still holds its version of them.
 */
export function targetStatements(targetGroupArns: string[]): Statement[] {
  return [
    allow(
      "ReadTargetHealth",
      ["elasticloadbalancing:DescribeTargetGroups", "elasticloadbalancing:DescribeTargetHealth"],
      ["*"],
    ),
    allow(
      "RegisterTargets",
      ["elasticloadbalancing:DeregisterTargets", "elasticloadbalancing:RegisterTargets"],
      targetGroupArns,
    ),
  ];
}

function identityStatements({ group, partition, volumes }: AgentNeeds): Statement[] {
  const ifVolumes = (...items: string[]): string[] => (volumes ? items : []);
  return [
    // IAM cannot narrow these to a resource.
    allow(
      "Survey",
      [
        "autoscaling:DescribeAutoScalingGroups",
        "ec2:DescribeInstances",
        "ec2:DescribeNetworkInterfaces",
        ...ifVolumes("ec2:DescribeVolumes"),
      ],
      ["*"],
    ),
    allow(
      "MoveIdentity",
      [
        "ec2:AttachNetworkInterface",
        "ec2:DetachNetworkInterface",
        ...ifVolumes("ec2:AttachVolume", "ec2:DetachVolume"),
      ],
      ["instance", "network-interface", ...ifVolumes("volume")].map((type) => ec2Arn(partition, type)),
      { StringEquals: { [`aws:ResourceTag/${TAG.group}`]: group } },
    ),
  ];
}

/** The agent may record a failure, and mark a volume as used. Nothing lets it take that mark back. */
function recordStatements({ group, partition, volumes }: AgentNeeds): Statement[] {
  const failures = allow("RecordFailure", ["ec2:CreateTags"], [ec2Arn(partition, "network-interface")], {
    StringEquals: { [`aws:ResourceTag/${TAG.group}`]: group },
    "ForAllValues:StringLike": { "aws:TagKeys": `${FAILURE_RECORD.prefix}*` },
  });
  if (!volumes) return [failures];
  return [
    failures,
    allow("RecordVolumeUse", ["ec2:CreateTags"], [ec2Arn(partition, "volume")], {
      StringEquals: { [`aws:ResourceTag/${TAG.group}`]: group, [`aws:RequestTag/${TAG.used}`]: "true" },
      "ForAllValues:StringEquals": { "aws:TagKeys": TAG.used },
    }),
  ];
}

function scalingStatements({ group, partition, keepsFailed }: AgentNeeds): Statement[] {
  const anyGroup = [autoScalingGroupArn(partition, "*")];
  const ours = { StringEquals: { [`aws:ResourceTag/${TAG.group}`]: group } };
  return [
    allow(
      "ReplaceInstances",
      [
        "autoscaling:CompleteLifecycleAction",
        // For the spares of an earlier generation too, which outlive `standby` in the spec.
        "autoscaling:DeleteWarmPool",
        ...(keepsFailed ? ["autoscaling:RecordLifecycleActionHeartbeat"] : []),
        "autoscaling:SetDesiredCapacity",
        "autoscaling:SetInstanceHealth",
        "autoscaling:TerminateInstanceInAutoScalingGroup",
      ],
      anyGroup,
      ours,
    ),
    allow("Resign", ["autoscaling:DeleteAutoScalingGroup"], anyGroup, {
      ...ours,
      Null: { [`aws:ResourceTag/${TAG.proven}`]: "true", [`aws:ResourceTag/${TAG.revived}`]: "true" },
    }),
    allow("RecordState", ["autoscaling:CreateOrUpdateTags"], anyGroup, {
      ...ours,
      "ForAllValues:StringLike": { "aws:TagKeys": `${STATE_TAG_PREFIX}*` },
    }),
  ];
}

/** This can lose data, so it does not even reach another deployment of the same name. */
function fenceStatements({ partition, hardFence }: AgentNeeds): Statement[] {
  if (!hardFence) return [];
  return [
    allow("HardFence", ["ec2:TerminateInstances"], [ec2Arn(partition, "instance")], {
      StringEquals: { [`aws:ResourceTag/${TAG.deployment}`]: hardFence },
    }),
  ];
}

/** EBS uses the key on behalf of whoever attaches a volume. The server cannot use it directly. */
export function keyStatements(keyArns: string[]): Statement[] {
  return [
    allow("GrantVolumeKey", ["kms:CreateGrant"], keyArns, { Bool: { "kms:GrantIsForAWSResource": "true" } }),
    allow(
      "UseVolumeKey",
      ["kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"],
      keyArns,
      { StringLike: { "kms:ViaService": "ec2.*" } },
    ),
  ];
}

/** A detachment is checked against the instance that loses the interface, which here lacks the group's tag. */
function cutOverStatements({ partition, takeOverFrom }: AgentNeeds): Statement[] {
  if (takeOverFrom.length === 0) return [];
  return [
    allow(
      "ScaleDownOldGroups",
      ["autoscaling:UpdateAutoScalingGroup"],
      takeOverFrom.map((name) => autoScalingGroupArn(partition, name)),
    ),
    allow("DetachFromOldGroups", ["ec2:DetachNetworkInterface"], [ec2Arn(partition, "instance")], {
      StringEquals: { [`aws:ResourceTag/${TAG.autoScalingGroup}`]: takeOverFrom },
    }),
  ];
}

function allow(Sid: string, Action: string[], Resource: string[], Condition?: Statement["Condition"]): Statement {
  return { Sid, Effect: "Allow", Action, Resource, ...(Condition && { Condition }) };
}

function ec2Arn(partition: string, type: string): string {
  return `arn:${partition}:ec2:*:*:${type}/*`;
}

function autoScalingGroupArn(partition: string, name: string): string {
  return `arn:${partition}:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/${name}`;
}
