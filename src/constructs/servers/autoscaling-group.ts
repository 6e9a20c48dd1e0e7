import { AutoscalingGroup, type AutoscalingGroupConfig } from "@cdktf/provider-aws/lib/autoscaling-group";
import { AutoscalingGroupTagA } from "@cdktf/provider-aws/lib/autoscaling-group-tag";
import { Ec2Tag } from "@cdktf/provider-aws/lib/ec2-tag";
import { hcl, shortHash, type Text, text, type Value } from "../../hcl";
import { extraStopSecondsOf, HOOK, launchSecondsOf, ON_TRIAL, ROLLBACK, SECONDS, TAG } from "../../protocol";
import { type Group, labelOf, own, type Server } from "../../spec";
import type { Arguments } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { associationsOf } from "../identity/identity";
import { bootSubnetOf, zoneOf } from "../network/subnets";
import { addHolderCheck } from "../preflight/holder";
import { budgetOf } from "../rollout";
import { capacityOf } from "./capacity";
import { defaultTagsOf } from "./default-tags";
import { addLaunchTemplate } from "./launch-template";
import { imageOf } from "./machine";
import type { Launch, Runner } from "./runner";
import { addTurn, TURNS_NOTE, waitingFor } from "./turns";

// On top of a wait that the agent has a deadline for, so that the agent is the one that says what went wrong.
const SLACK_SECONDS = 120;
// An agent may take 5 s to notice, 65 s to stop, 30 s to unmount and 60 s to detach. For a longer stop it extends the hook.
const LEAVING_SECONDS = 180;
const TERMINATION_SECONDS = 600;

const CREATES_FIRST =
  "A new revision is a new group, created while the old one serves. Terraform waits for the launch hook, which " +
  "attach-eni completes only once the server has its interfaces and volumes and is healthy; depends_on makes the servers take turns.";
const DESTROYS_FIRST =
  "A new revision is a new group. The old one is destroyed first, since both need the same eth0. Nothing with " +
  "create_before_destroy may depend on it, or it inherits that order.";
const RETRIES_LAUNCHES =
  "Auto Scaling tries a failed launch again, so an apply that gave up would leave the takeover unattended.";
const KEEPS_STATE = "attach-eni keeps its state in tags, and puts back those of Berth's that someone removes.";
const COMES_BACK =
  "A successor scales this group to zero. If Terraform was killed before it recorded that one, the old values bring " +
  "this one back.";
// The agent deletes a group whose first launch fails, and the provider says only that it cannot find the group.
const RESIGNED = "If not found, its launch failed: berth status says why.";

/** The group that serves is also the one to go back to, so it keeps all that it launches with. */
const KEPT_UNTIL_TURN = [
  "initial_lifecycle_hook",
  "launch_template",
  "mixed_instances_policy",
  "vpc_zone_identifier",
  "warm_pool",
];

const TAG_BLOCK = { key: hcl`tag.key`, value: hcl`tag.value`, propagate_at_launch: false };

/** An Auto Scaling group of one. `before` is the group whose turn in a roll comes before this one's. */
export function addAutoScalingServer(context: Context, launch: Launch, before: Ref | undefined): Runner {
  const { spec, lifecycle } = context.group;
  const { identity, firewall, permissions } = launch;
  const { server } = identity;
  const { launchTemplate, revision } = addLaunchTemplate(context, launch);
  addHolderCheck(context, identity, launchTemplate);
  const turn = addTurn(context, identity, revision);
  const prefixOf = (it: Value): Text => text`${context.name}-${server.name}-${it as Text}-${context.shortId}-`;
  const namePrefix = prefixOf(revision);

  const autoScalingGroup = context.of(server).add(
    AutoscalingGroup,
    labelOf(server.name),
    {
      namePrefix: turn && lifecycle === "handover" ? prefixOf(turn.revision) : namePrefix,
      minSize: 0,
      maxSize: 1,
      desiredCapacity: 1,
      ...placementOf(context, server),
      ignoreFailedScalingActivities: true,
      waitForCapacityTimeout: `${launchSecondsOf(spec.rollout) + SLACK_SECONDS}s`,
      healthCheckType: "EBS",
      healthCheckGracePeriod: 0,
      ...capacityOf(context, server, launchTemplate),
      initialLifecycleHook: hooksOf(context),
      timeouts: {
        delete: `${spec.drainSeconds + LEAVING_SECONDS + extraStopSecondsOf(spec.rollout) + TERMINATION_SECONDS}s`,
      },
    },
    {
      comment: lifecycle === "handover" ? CREATES_FIRST : DESTROYS_FIRST,
      errorHint: RESIGNED,
      notes: {
        desired_capacity: COMES_BACK,
        ignore_failed_scaling_activities: RETRIES_LAUNCHES,
        health_check_type:
          "EC2's own checks, and volumes that cannot complete I/O. The launch hook is the grace period.",
        ignore_changes: turn ? `${KEEPS_STATE} ${TURNS_NOTE}` : KEEPS_STATE,
      },
      dynamic: { tag: { for_each: hcl`${tagsOf(context, launch, revision)}`, content: TAG_BLOCK } },
      lifecycle:
        lifecycle === "handover"
          ? { createBeforeDestroy: true, ignoreChanges: ["tag", ...(turn ? KEPT_UNTIL_TURN : [])] }
          : // Not the launch template: the documents and the secrets of an earlier version may be gone.
            waitingFor(turn, ["name_prefix", "initial_lifecycle_hook"], { ignoreChanges: ["tag"] }),
      // Not on the Elastic IP associations, which must not inherit create-first. The agent waits for those.
      dependsOn: [
        ...(before && lifecycle === "handover" ? [before] : []),
        ...[...identity.interfaces, ...identity.volumes].flatMap(({ tags }) => tags ?? []),
        ...firewall.rules,
        ...permissions.policies,
        ...context.awaited,
      ],
    },
  );
  context.of(server).add(
    AutoscalingGroupTagA,
    labelOf(server.name),
    {
      autoscalingGroupName: autoScalingGroup.get("name"),
      tag: { key: hcl`each.key`, value: hcl`each.value`, propagateAtLaunch: false },
    },
    { comment: "Brings later changes of the tags to the group, which ignores them.", forEach: context.usersTags },
  );

  context.of(server).add(
    Ec2Tag,
    labelOf(server.name, "has_launched"),
    { resourceId: identity.interfaces[0]?.id ?? null, key: TAG.launched, value: "true" },
    {
      comment: "From now on the others miss this server, even if its group is deleted.",
      dependsOn: [autoScalingGroup],
    },
  );

  const pinned = identity.interfaces.flatMap(({ resource }) => resource?.id ?? []);
  const disruptedBy = [
    ...(lifecycle === "handover" ? [] : [autoScalingGroup.id]),
    ...pinned,
    ...associationsOf(identity),
  ];
  const awaitsTurn = turn && hcl`${autoScalingGroup.get("name_prefix")} != ${namePrefix}`;
  const holding = [autoScalingGroup];
  return {
    resource: autoScalingGroup,
    launchTemplate,
    autoScalingGroup,
    holding,
    disruptedBy,
    awaitsTurn,
    followsFiles: turn?.followsFiles,
  };
}

function placementOf(context: Context, server: Server): Partial<Arguments<AutoscalingGroupConfig>> {
  if (context.group.lifecycle === "handover") return { vpcZoneIdentifier: [bootSubnetOf(context, server)] };
  return { availabilityZones: [zoneOf(context, server)] };
}

function hooksOf({
  group: { spec, targets, volumes, lifecycle },
}: Context): Arguments<AutoscalingGroupConfig>["initialLifecycleHook"] {
  const launch = {
    name: HOOK.launch,
    lifecycleTransition: "autoscaling:EC2_INSTANCE_LAUNCHING",
    heartbeatTimeout: spec.rollout.launchTimeoutSeconds,
    defaultResult: "ABANDON",
  };
  const terminate = {
    name: HOOK.terminate,
    lifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING",
    heartbeatTimeout:
      (targets.length > 0 ? spec.drainSeconds : 0) + (spec.stepDown ? SECONDS.stepDown : 0) + LEAVING_SECONDS,
    defaultResult: "CONTINUE",
  };
  // A termination would hold up the detach of an interface, unless that is an eth0, which needs it.
  const holdsTermination =
    lifecycle === "handover" || targets.length + volumes.length > 0 || spec.rollout.keepFailedSeconds || spec.stepDown;
  return holdsTermination ? [launch, terminate] : [launch];
}

/** The agent reads the rollout's settings from here, so that changing them replaces no server. */
function tagsOf(context: Context, launch: Launch, revision: Value): Value {
  const { server } = launch.identity;
  const { takeOverFrom, standby, stepDown } = context.group.spec;
  const tags = {
    ...context.deploymentTag,
    [TAG.proven]: ON_TRIAL,
    [TAG.revision]: revision,
    [TAG.maxUnavailable]: budgetOf(context),
    [TAG.rollback]: rollbackOf(context.group),
    [TAG.standby]: standby,
    [TAG.build]: stepDown && shortHash([imageOf(context, server), launch.userData.shared]),
    [TAG.takeOverFrom]: own(takeOverFrom, server.name)?.join(" "),
  };
  return context.tagsOf(server, undefined, tags, defaultTagsOf(context, launch));
}

/** A new version may have written to a volume what the old one cannot read. */
function rollbackOf({ spec, lifecycle, volumes }: Group): string {
  const { rollback } = spec.rollout;
  if (lifecycle !== "handover" || rollback === false) return ROLLBACK.never;
  return rollback || volumes.length === 0 ? ROLLBACK.always : ROLLBACK.unstarted;
}
