import { DataAwsAutoscalingGroup } from "@cdktf/provider-aws/lib/data-aws-autoscaling-group";
import { DataAwsAutoscalingGroups } from "@cdktf/provider-aws/lib/data-aws-autoscaling-groups";
import { DataAwsInstances } from "@cdktf/provider-aws/lib/data-aws-instances";
import { call, hcl, type Value } from "../hcl";
import { TAG } from "../protocol";
import type { Builder } from "./core/builder";
import type { Context } from "./core/context";

/** Lists of servers' names. */
export interface Peers {
  /** As far as a plan can tell. Those in maintenance are among them. */
  readonly working: Value;
  readonly maintained: Value;
}

/**
 * Looks up how the servers in the set `asked` are. It goes by tags, since the id of a part that is being replaced would
 * defer the verdict.
 */
export function lookUpPeers(context: Context, build: Builder, asked: Value): Peers {
  const instanceTags = hcl`${{ ...context.deploymentTag, [TAG.server]: hcl`each.key` }}`;
  const running = build.add(DataAwsInstances, "running", { instanceTags }, { forEach: asked }).all;

  if (context.group.lifecycle === "instance") {
    const filter = [{ name: "tag-key", values: [TAG.maintenance] }];
    const maintained = build.add(DataAwsInstances, "maintained", { instanceTags, filter }, { forEach: asked }).all;
    const withAny = (found: Value): Value => hcl`[for name, it in ${found} : name if length(it.ids) > 0]`;
    return { working: withAny(running), maintained: withAny(maintained) };
  }

  const filter = [{ name: `tag:${TAG.deployment}`, values: [context.deploymentId] }];
  const names = build.add(
    DataAwsAutoscalingGroups,
    "own",
    { filter },
    { count: call("min", call("length", asked), 1) },
  );
  const forEach = call("toset", call("flatten", names.get("[*].names")));
  const groups = build.add(DataAwsAutoscalingGroup, "own", { name: hcl`each.key` }, { forEach }).all;
  const tags = build.local(
    "group_tags",
    hcl`flatten([for it in ${groups} : [for tag in it.tag : "\${tag.key} \${tag.value}"]])`,
  );
  // A tag outlasts the instance that it speaks of, so it counts only if it names one that runs.
  const saying = (pattern: string): Value => hcl`[
  for name, it in ${running} : name
  if anytrue([for id in it.ids : can(regex(format(${pattern}, id), join(",", ${tags})))])
]`;
  return { working: saying(`${TAG.health} %s (ready|healthy)`), maintained: saying(`${TAG.maintenance} %s`) };
}
