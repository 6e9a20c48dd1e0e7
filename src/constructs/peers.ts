import { DataAwsAutoscalingGroup } from "@cdktf/provider-aws/lib/data-aws-autoscaling-group";
import { DataAwsAutoscalingGroups } from "@cdktf/provider-aws/lib/data-aws-autoscaling-groups";
import { DataAwsInstances } from "@cdktf/provider-aws/lib/data-aws-instances";
import { call, choose, hcl, type Value } from "../hcl";
import { TAG } from "../protocol";
import type { Builder } from "./core/builder";
import type { Context } from "./core/context";
import type { Runner } from "./servers/runner";

export interface Peer {
  readonly name: string;
  readonly runner: Runner;
}

/** What a plan does, as lists of servers' names. */
interface Changes {
  readonly down: Value;
  readonly replaced: Value;
}

export interface Peers {
  /** The names of the servers that are in service, as far as a plan can tell. */
  readonly working: Value;
  /** A list that is empty unless the plan takes down a server that is in maintenance. */
  readonly endedMaintenance: Value;
}

/** Looks up how the servers are. It goes by tags, since the id of a part that is being replaced would defer the verdict. */
export function lookUpPeers(context: Context, build: Builder, peers: readonly Peer[], changes: Changes): Peers {
  const instanceTags = hcl`${{ ...context.deploymentTag, [TAG.server]: hcl`each.key` }}`;
  const forEach = call(
    "toset",
    peers.map(({ name }) => name),
  );
  const running = build.add(DataAwsInstances, "running", { instanceTags }, { forEach });
  const ending = build.local(
    "ending",
    hcl`flatten([for name in ${changes.down} : ${running.get("[name].ids")}])`,
    "The instances that this plan takes down, if it is within the budget.",
  );

  if (context.group.lifecycle === "instance") {
    const filter = [{ name: "tag-key", values: [TAG.maintenance] }];
    const lookup = build.add(DataAwsInstances, "maintained", { instanceTags: hcl`${context.deploymentTag}`, filter });
    const maintained = lookup.get("ids");
    return {
      working: hcl`[for name, it in ${running.all} : name if length(setsubtract(it.ids, ${maintained})) > 0]`,
      endedMaintenance: call("setintersection", ending, maintained),
    };
  }

  // AWS takes no filter without a value.
  const filter = [{ name: `tag:${TAG.maintenance}`, values: hcl`coalescelist(${ending}, ["none"])` }];
  const maintained = build.add(DataAwsAutoscalingGroups, "maintained", { filter }).get("names");
  const tags = build.local("group_tags", tagsOfGroups(context, build, peers, changes));
  // A tag outlasts the instance that it speaks of, so it counts only if it names one that runs.
  const says = (key: string, pattern: string): Value =>
    hcl`anytrue([for tag in ${tags}[name] : tag.key == ${key} && can(regex(format(${pattern}, join("|", it.ids)), tag.value))])`;
  return {
    working: hcl`[
  for name, it in ${running.all} : name
  if length(it.ids) == 0 ? false : length(${tags}[name]) == 0 || (
    ${says(TAG.health, "^(%s) (ready|healthy)")} &&
    !${says(TAG.maintenance, "^(%s)$")}
  )
]`,
    endedMaintenance: maintained,
  };
}

/**
 * By server, the tags of its Auto Scaling group as AWS has them. The state hides those of a group that the plan replaces.
 * A create-first one is then left with none, and counts as working, since its successor keeps the budget.
 */
function tagsOfGroups(context: Context, build: Builder, peers: readonly Peer[], changes: Changes): Value {
  const hidden = context.group.lifecycle === "handover" ? [] : lookUpEndingTags(context, build, peers, changes);
  return Object.fromEntries(
    peers.map(({ name, runner }) => [
      name,
      choose(call("contains", changes.replaced, name), hidden, call("tolist", runner.resource.get("tag"))),
    ]),
  );
}

/** The lookup of a group fails if there is none, so each that has no work asks for the first server's. */
function lookUpEndingTags(context: Context, build: Builder, peers: readonly Peer[], { down }: Changes): Value {
  const filter = [
    { name: `tag:${TAG.deployment}`, values: [context.deploymentId] },
    { name: `tag:${TAG.server}`, values: hcl`coalescelist(${down}, ["-"])` },
  ];
  const names = build.add(DataAwsAutoscalingGroups, "ending", { filter }).get("names");
  const comment = "Through a local, or any change to that group would put off the lookup.";
  const standIn = build.local("any_group", peers[0]?.runner.resource.get("name") ?? null, comment);
  const groups = build.add(
    DataAwsAutoscalingGroup,
    "ending",
    { name: hcl`count.index < length(${names}) ? ${names}[count.index] : ${standIn}` },
    { count: Math.min(context.group.spec.rollout.maxUnavailable, peers.length) },
  );
  return build.local(
    "ending_tags",
    hcl`flatten([for index, it in ${groups.all} : it.tag if index < length(${names})])`,
  );
}
