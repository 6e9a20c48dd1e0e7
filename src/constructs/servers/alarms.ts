import { CloudwatchMetricAlarm } from "@cdktf/provider-aws/lib/cloudwatch-metric-alarm";
import { hcl, text } from "../../hcl";
import { labelOf, type Server } from "../../spec";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";

export function addIdentityAlarm(context: Context, server: Server, claim: readonly Ref[]): void {
  if (!context.group.spec.alarm) return;
  context.of(server).add(
    CloudwatchMetricAlarm,
    labelOf(server.name, "identity"),
    {
      alarmName: text`${context.name}-${server.name}-identity`,
      alarmDescription: `Server ${server.name} lacks an interface or a volume, or is down. Run berth status.`,
      namespace: "Berth",
      metricName: "IdentityHeld",
      dimensions: hcl`${{ Group: context.name, Server: server.name }}`,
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
    { comment: "A server reports only while it is up, so silence is the alarm.", dependsOn: claim },
  );
}

export function addRecoveryAlarm(context: Context, server: Server, instance: Ref): void {
  if (!context.group.spec.recovery) return;
  context.of(server).add(CloudwatchMetricAlarm, labelOf(server.name, "recovery"), {
    alarmName: text`${context.name}-${server.name}-recovery`,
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
  });
}
