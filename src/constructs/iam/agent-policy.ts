import { KEPT_TAGS, METRIC, ON_TRIAL, STATE_TAG_PREFIX, TAG } from "../../protocol";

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
  /** The deployment's id. */
  readonly deployment: string;
  /** Its start, which is in the name of each Auto Scaling group. */
  readonly shortId: string;
  readonly partition: string;
  readonly volumes: boolean;
  readonly kmsKeyArns: string[];
  readonly takeOverFrom: string[];
  readonly hardFence?: boolean;
}

type Place = Pick<AgentNeeds, "deployment" | "partition">;

/** Lets a server send the metric that its alarm watches, and that may be its sign of life. */
export const metricStatement: Statement = allow("ReportIdentity", ["cloudwatch:PutMetricData"], ["*"], {
  StringEquals: { "cloudwatch:namespace": METRIC.namespace },
});

/**
 * What the boot agent may do in autoscaling mode.
 *
 * Resources are matched by the tag with the deployment's id. So the policy stays true for the instances and Auto
 * Scaling groups of earlier generations, which still serve during a roll, and reaches no other deployment of the name.
 */
export function agentStatements(needs: AgentNeeds): Statement[] {
  return [
    ...identityStatements(needs),
    ...livenessStatements(needs),
    ...recordStatements(needs),
    ...scalingStatements(needs),
    ...fenceStatements(needs),
    ...(needs.kmsKeyArns.length > 0 ? keyStatements(needs.kmsKeyArns) : []),
    ...cutOverStatements(needs),
  ];
}

/** What the servers of instance mode need to take turns with files and secrets. */
export function turnStatements(place: Place): Statement[] {
  const survey = allow("Survey", ["ec2:DescribeInstances", "ec2:DescribeNetworkInterfaces"], ["*"]);
  return [survey, readsConsoles(place), keepsRecords(place)];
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

function identityStatements({ deployment, partition, volumes }: AgentNeeds): Statement[] {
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
      { StringEquals: ownedBy(deployment) },
    ),
  ];
}

function readsConsoles({ deployment, partition }: Place): Statement {
  return allow("ReadConsoles", ["ec2:GetConsoleOutput"], [ec2Arn(partition, "instance")], {
    StringEquals: ownedBy(deployment),
  });
}

/** An agent shows that it lives on its console or, where that cannot be read back, in the metric. Its peers read both. */
function livenessStatements({ deployment, partition }: AgentNeeds): Statement[] {
  return [
    readsConsoles({ deployment, partition }),
    // IAM cannot narrow this to a namespace.
    allow("ReadMetrics", ["cloudwatch:GetMetricStatistics"], ["*"]),
    metricStatement,
  ];
}

function keepsRecords({ deployment, partition }: Place): Statement {
  return allow("KeepRecords", ["ec2:CreateTags"], [ec2Arn(partition, "network-interface")], {
    StringEquals: ownedBy(deployment),
    "ForAllValues:StringLike": { "aws:TagKeys": `${STATE_TAG_PREFIX}*` },
  });
}

/** The agent may keep records on an interface, and mark a volume as used. Nothing lets it take that mark back. */
function recordStatements({ deployment, partition, volumes }: AgentNeeds): Statement[] {
  if (!volumes) return [keepsRecords({ deployment, partition })];
  return [
    keepsRecords({ deployment, partition }),
    allow("RecordVolumeUse", ["ec2:CreateTags"], [ec2Arn(partition, "volume")], {
      StringEquals: { ...ownedBy(deployment), [`aws:RequestTag/${TAG.used}`]: "true" },
      "ForAllValues:StringEquals": { "aws:TagKeys": TAG.used },
    }),
  ];
}

function scalingStatements({ deployment, shortId, partition }: AgentNeeds): Statement[] {
  const anyGroup = [autoScalingGroupArn(partition, "*")];
  const ours = { StringEquals: ownedBy(deployment) };
  return [
    allow(
      "ReplaceInstances",
      [
        "autoscaling:CompleteLifecycleAction",
        // For the spares of an earlier generation too, which outlive `standby` in the spec.
        "autoscaling:DeleteWarmPool",
        "autoscaling:RecordLifecycleActionHeartbeat",
        "autoscaling:SetDesiredCapacity",
        "autoscaling:SetInstanceHealth",
        "autoscaling:TerminateInstanceInAutoScalingGroup",
      ],
      anyGroup,
      ours,
    ),
    allow("Resign", ["autoscaling:DeleteAutoScalingGroup"], anyGroup, {
      StringEquals: { ...ownedBy(deployment), [`aws:ResourceTag/${TAG.proven}`]: ON_TRIAL },
      Null: { [`aws:ResourceTag/${TAG.revived}`]: "true" },
    }),
    allow("RecordState", ["autoscaling:CreateOrUpdateTags"], anyGroup, {
      ...ours,
      "ForAllValues:StringLike": { "aws:TagKeys": `${STATE_TAG_PREFIX}*` },
    }),
    // This goes by the name, which nobody can remove.
    allow("PutTagsBack", ["autoscaling:CreateOrUpdateTags"], [autoScalingGroupArn(partition, `*-${shortId}-*`)], {
      StringEqualsIfExists: { [`aws:RequestTag/${TAG.deployment}`]: deployment },
      "ForAllValues:StringEquals": { "aws:TagKeys": KEPT_TAGS },
    }),
  ];
}

function fenceStatements({ deployment, partition, hardFence }: AgentNeeds): Statement[] {
  if (!hardFence) return [];
  return [
    allow("HardFence", ["ec2:TerminateInstances"], [ec2Arn(partition, "instance")], {
      StringEquals: ownedBy(deployment),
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

/** A detachment is checked against the instance that loses the interface, which here lacks the deployment's tag. */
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

function ownedBy(deployment: string): Record<string, string> {
  return { [`aws:ResourceTag/${TAG.deployment}`]: deployment };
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
