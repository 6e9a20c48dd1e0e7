import { Instance } from "@cdktf/provider-aws/lib/instance";
import { NetworkInterfaceAttachmentA } from "@cdktf/provider-aws/lib/network-interface-attachment";
import { VolumeAttachment } from "@cdktf/provider-aws/lib/volume-attachment";
import { type Expression, hcl, merge, type Value, type ValueMap } from "../../hcl";
import { LAUNCH_INPUTS, restartingArguments, SECONDS, TAG, timeoutsTagOf } from "../../protocol";
import { labelOf, targetsOf } from "../../spec";
import type { Context } from "../core/context";
import { TerraformData, TimeSleep } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { associationsOf, type Identity, primaryOf } from "../identity/identity";
import { targetTags } from "../identity/targets";
import { addHolderCheck } from "../preflight/holder";
import { addPreflight } from "../preflight/preflight";
import { addRecoveryAlarm } from "./alarms";
import { defaultTagsOf } from "./default-tags";
import {
  byName,
  hashOfInputs,
  imageOf,
  instanceTypeOf,
  launchInputsOf,
  metadataOptionsOf,
  rootDiskOf,
  variableSettingsOf,
} from "./machine";
import { addRegistrations } from "./registrations";
import type { Launch, Runner } from "./runner";
import { addTurn, type Turn, TURNS_NOTE, waitingFor } from "./turns";

const USER_DATA: readonly string[] = LAUNCH_INPUTS.user_data.restartsFor;
const ROOT_ENCRYPTION = ["root_block_device[0].encrypted", "root_block_device[0].kms_key_id"];
const KEPT_BY_IMPORTS = ["hibernation", "launch_template", "root_block_device[0].delete_on_termination"];
const MAINTENANCE = [TAG.maintenance, TAG.shown, TAG.request, TAG.wanted].map((key) => `tags["${key}"]`);
const IGNORED_NOTE =
  "New user data would only restart the instance. The interface owns source_dest_check, which the provider would turn " +
  "back on. AWS names a key by its ARN, never its alias, and may encrypt a disk unasked; the trigger sees a change of " +
  "either. The tags are berth maintain's. The rest is what an imported instance may have, and keeps until it is replaced.";
const LAUNCH_ARGUMENTS = ["ami", "instance_type", "key_name", "placement_group", "tenancy", "instance_market_options"];

const RELEASE_SECONDS = 5;

/**
 * An instance and the chain that hangs on it. Terraform destroys dependents first, so a replacement runs: deregister,
 * drain, stop, detach, terminate, launch, attach, register.
 */
export function addInstanceServer(context: Context, launch: Launch): Runner {
  const { identity } = launch;
  const { instance, ...waiting } = addInstance(context, launch);
  const interfaces = attachInterfaces(context, identity, instance);
  const volumes = attachVolumes(context, identity, instance, [...interfaces.values()]);
  addRegistrations(context, identity, instance, interfaces, volumes, restartedBy(instance));
  addRecoveryAlarm(context, identity.server, instance);
  addHolderCheck(context, identity, instance);

  const attached = [...interfaces.values(), ...volumes].map(({ id }) => id);
  return {
    resource: instance,
    instance,
    holding: [instance, ...interfaces.values()],
    ...waiting,
    disruptedBy: [instance.id, ...Object.values(restartedBy(instance)), ...attached, ...associationsOf(identity)],
  };
}

/** The attributes that change when the instance is stopped and started, which its id does not show. */
function restartedBy(instance: Ref): Record<string, Expression> {
  const names = restartingArguments().filter((name) => !USER_DATA.includes(name));
  return Object.fromEntries(names.map((name) => [name, instance.get(name)]));
}

function addInstance(
  context: Context,
  launch: Launch,
): { instance: Ref<Instance> } & Pick<Runner, "awaitsTurn" | "followsFiles"> {
  const { identity, userData, firewall, permissions } = launch;
  const { spec } = context.group;
  const { server } = identity;
  const build = context.of(server);
  const inputs = launchInputsOf(context, launch, primaryOf(identity)?.id);
  const forced = inputs.filter(({ instance }) => instance === "replace");
  const unasked = inputs.filter(({ instance }) => instance === "force-new");
  const turn = addTurn(context, identity);
  const bootHash = hashOfInputs(context, forced);
  const boot = build.add(
    TerraformData,
    labelOf(server.name, "boot"),
    { triggersReplace: bootHash },
    {
      comment: "What needs a new instance besides the image and eth0. User data does, since it runs only once.",
      lifecycle: waitingFor(turn, ["triggers_replace"]),
    },
  );
  const release = addRelease(context, identity, { ...byName(unasked), boot: boot.id }, turn);
  const preflight = addPreflight(context, launch, release.id);
  const spotOptions = { spotInstanceType: "persistent", instanceInterruptionBehavior: "stop" };
  const [ami, instanceType] = [imageOf(context, server), instanceTypeOf(context, server)];
  const instance = build.add(
    Instance,
    labelOf(server.name),
    {
      ami,
      instanceType,
      iamInstanceProfile: permissions.profileName,
      keyName: variableSettingsOf(context).key_name,
      placementGroup: spec.placementGroup,
      tenancy: spec.tenancy,
      monitoring: spec.detailedMonitoring,
      userDataBase64: userData.encoded,
      tags: context.tagsOf(server, undefined, {
        ...server.tags,
        ...context.deploymentTag,
        [TAG.maxUnavailable]: String(spec.rollout.maxUnavailable),
        [TAG.timeouts]: timeoutsTagOf(spec.rollout),
        ...targetTags(context, targetsOf(context.group, server)),
      }),
      primaryNetworkInterface: { networkInterfaceId: primaryOf(identity)?.id ?? null },
      instanceMarketOptions: spec.spot ? { marketType: "spot", spotOptions } : undefined,
      metadataOptions: { ...metadataOptionsOf(spec), instanceMetadataTags: showsTags(context, launch) },
      rootBlockDevice: { ...rootDiskOf(context), tags: context.tagsOf(server, "root", server.rootVolumeTags) },
    },
    {
      comment:
        "Destroyed before its successor is created, since both need the same eth0. Nothing with create_before_destroy " +
        "may depend on it, or it inherits that order.",
      notes: { ignore_changes: turn ? `${IGNORED_NOTE} ${TURNS_NOTE}` : IGNORED_NOTE },
      lifecycle: waitingFor(turn, LAUNCH_ARGUMENTS, {
        ignoreChanges: [...USER_DATA, "source_dest_check", ...ROOT_ENCRYPTION, ...MAINTENANCE, ...KEPT_BY_IMPORTS],
        replaceTriggeredBy: [boot.id],
        precondition: [userData.fits],
      }),
      dependsOn: [
        release,
        preflight.checks,
        ...identity.interfaces.flatMap(({ association }) => association ?? []),
        ...firewall.rules,
        ...permissions.policies,
        ...context.awaited,
      ],
    },
  );
  const actual = [instance.get("ami"), instance.get("instance_type"), boot.get("triggers_replace")];
  if (!turn) return { instance };
  const wanted = build.local(
    labelOf(server.name, "wanted"),
    [ami, instanceType, bootHash],
    "What its next turn brings.",
  );
  return { instance, awaitsTurn: hcl`${wanted} != ${actual}`, followsFiles: turn.followsFiles };
}

/** Tags are all that can reach a running instance. EC2 shows none in metadata while a key has a space or a slash. */
function showsTags(context: Context, launch: Launch): Value | undefined {
  const { stepDown, rollout } = context.group.spec;
  if (!stepDown && rollout.healthTimeoutSeconds <= SECONDS.health && rollout.stopTimeoutSeconds <= SECONDS.stop) {
    return undefined;
  }
  const tags = merge(defaultTagsOf(context, launch), context.usersTags, launch.identity.server.tags ?? {});
  return hcl`can(regex("^[[:word:]+=.,:@-]*$", join("", keys(${tags})))) ? "enabled" : "disabled"`;
}

/** Replaced for the same reasons as the instance. It cannot watch the instance, which has to be destroyed before it. */
function addRelease(context: Context, { server }: Identity, triggers: ValueMap, turn?: Turn): Ref {
  return context.of(server).add(
    TimeSleep,
    labelOf(server.name, "release"),
    { destroyDuration: `${RELEASE_SECONDS}s`, triggers: hcl`${triggers}` },
    {
      comment:
        "Waits between terminating and launching. AWS does not promise that eth0 is free the moment that its instance " +
        "shows as terminated, and the provider does not try a launch twice.",
      lifecycle: waitingFor(turn, ["triggers"]),
    },
  );
}

function attachInterfaces(context: Context, { server, interfaces }: Identity, instance: Ref): Map<string, Ref> {
  const secondaries = interfaces.filter(({ part }) => part.deviceIndex !== 0);
  return new Map(
    secondaries.map(({ part, id }) => [
      part.name,
      context.of(server).add(NetworkInterfaceAttachmentA, labelOf(server.name, part.name), {
        instanceId: instance.id,
        networkInterfaceId: id,
        deviceIndex: part.deviceIndex,
      }),
    ]),
  );
}

function attachVolumes(context: Context, { server, volumes }: Identity, instance: Ref, interfaces: Ref[]): Ref[] {
  return volumes.map(({ part, id }) =>
    context.of(server).add(
      VolumeAttachment,
      labelOf(server.name, part.name),
      { instanceId: instance.id, volumeId: id, deviceName: part.deviceName, stopInstanceBeforeDetaching: true },
      {
        comment: "The instance is shut down first, with its network still there, so that no write is cut off.",
        dependsOn: interfaces,
      },
    ),
  );
}
