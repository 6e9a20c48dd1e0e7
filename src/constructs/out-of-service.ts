import { DataAwsAutoscalingGroups } from "@cdktf/provider-aws/lib/data-aws-autoscaling-groups";
import { DataAwsInstances } from "@cdktf/provider-aws/lib/data-aws-instances";
import { DataAwsNetworkInterfaces } from "@cdktf/provider-aws/lib/data-aws-network-interfaces";
import { call, type Expression, hcl } from "../hcl";
import { TAG } from "../protocol";
import type { Builder } from "./core/builder";
import type { Context } from "./core/context";
import { vpcFilterOf } from "./network/subnets";

/**
 * Returns whether a server is out of service, as far as a plan can tell: no running instance holds its interface, or that
 * is in maintenance. The lookups go by names, since the id of a part that is being replaced would defer the verdict.
 */
export function addOutOfService(
  context: Context,
  build: Builder,
  servers: readonly string[],
): (server: string) => Expression {
  const own = { ...context.deploymentTag, [TAG.server]: hcl`each.key` };
  const instanceTags = hcl`${own}`;
  const running = build.add(DataAwsInstances, "running", { instanceTags }, { forEach: call("toset", servers) });

  // AWS takes no filter without a value.
  const namesRunning = (name: string) => ({ name, values: call("coalescelist", hcl`each.value.ids`, ["none"]) });
  const forEach = running.all;
  const held = build.add(
    DataAwsNetworkInterfaces,
    "held",
    {
      tags: hcl`${{ ...own, [TAG.peer]: "true" }}`,
      filter: [vpcFilterOf(context), namesRunning("attachment.instance-id")],
    },
    { forEach },
  );
  const filter = [namesRunning(`tag:${TAG.maintenance}`)];
  const [maintained, found] =
    context.group.lifecycle === "instance"
      ? [build.add(DataAwsInstances, "maintained", { filter }, { forEach }), "ids"]
      : [build.add(DataAwsAutoscalingGroups, "maintained", { filter }, { forEach }), "names"];

  return (server) =>
    hcl`(length(${held.get(`["${server}"].ids`)}) == 0 || length(${maintained.get(`["${server}"].${found}`)}) > 0)`;
}
