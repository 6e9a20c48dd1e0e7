import { CloudwatchMetricAlarm } from "@cdktf/provider-aws/lib/cloudwatch-metric-alarm";
import { choose, hcl, merge, text, type Value } from "../../hcl";
import { METRIC } from "../../protocol";
import { labelOf, type Server } from "../../spec";
import type { Options } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { addRecord } from "../core/stamps";
import type { Runner } from "./runner";

const KEEPS_NAME: Options = {
  notes: { ignore_changes: "An alarm keeps the name that it was made with, so that the server is never without it." },
  lifecycle: { ignoreChanges: ["alarm_name"] },
};

/** CloudWatch knows an alarm by its name alone, and would let a namesake overwrite it. */
function alarmNameOf(context: Context, server: Server, subject: string): Value {
  return text`${context.name}-${server.name}-${subject}-${context.shortId}`;
}

export function addIdentityAlarm(context: Context, server: Server, runner: Runner): void {
  if (!context.group.spec.alarm) return;
  context.of(server).add(
    CloudwatchMetricAlarm,
    labelOf(server.name, "identity"),
    {
      alarmName: alarmNameOf(context, server, "identity"),
      alarmDescription: `Server ${server.name} lacks an interface or a volume, or is down. Run berth status.`,
      namespace: METRIC.namespace,
      metricName: METRIC.name,
      dimensions: hcl`${dimensionsOf(context, server, runner)}`,
      statistic: "Minimum",
      comparisonOperator: "LessThanThreshold",
      threshold: 1,
      period: 60,
      evaluationPeriods: 5,
      treatMissingData: "breaching",
      alarmActions: context.input("alarm_actions"),
      okActions: context.input("alarm_actions"),
      tags: context.plainTags,
    },
    {
      ...KEEPS_NAME,
      comment: "Silence is an alarm too. So this changes only after the server has the instance that sends its metric.",
      dependsOn: [runner.resource],
    },
  );
}

/** With turns, an instance outlives the apply that upgrades its group, and its agent may send no deployment. */
function dimensionsOf(context: Context, server: Server, { resource, awaitsTurn }: Runner): Value {
  const named = { [METRIC.group]: context.name, [METRIC.server]: server.name };
  const owned = { [METRIC.deployment]: context.deploymentId };
  if (!awaitsTurn) return { ...named, ...owned };
  const outdated = addRecord(
    context.of(server),
    labelOf(server.name, "outdated"),
    choose(awaitsTurn, resource.id, ""),
    "What ran the server when this was added, if that awaited its turn. Its metric lacks the deployment's id.",
  );
  return merge(named, choose(hcl`${outdated.get("input")} == ${resource.id}`, {}, owned));
}

export function addRecoveryAlarm(context: Context, server: Server, instance: Ref): void {
  if (!context.group.spec.recovery) return;
  context.of(server).add(
    CloudwatchMetricAlarm,
    labelOf(server.name, "recovery"),
    {
      alarmName: alarmNameOf(context, server, "recovery"),
      alarmDescription: `Moves server ${server.name} to another host when its own fails.`,
      namespace: "AWS/EC2",
      metricName: "StatusCheckFailed_System",
      dimensions: hcl`${{ InstanceId: instance.id }}`,
      statistic: "Minimum",
      comparisonOperator: "GreaterThanThreshold",
      threshold: 0,
      period: 60,
      evaluationPeriods: 2,
      alarmActions: [text`arn:${context.partition}:automate:${context.region}:ec2:recover`],
      tags: context.plainTags,
    },
    KEEPS_NAME,
  );
}
