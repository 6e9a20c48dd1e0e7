import { LaunchTemplate, type LaunchTemplateNetworkInterfaces } from "@cdktf/provider-aws/lib/launch-template";
import { hcl, merge, text, type Value } from "../../hcl";
import { TAG } from "../../protocol";
import { labelOf } from "../../spec";
import type { Arguments } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { primaryOf } from "../identity/identity";
import { bootSubnetOf } from "../network/subnets";
import { addPreflight } from "../preflight/preflight";
import { defaultTagsOf } from "./default-tags";
import {
  hashOfInputs,
  imageOf,
  instanceTypeOf,
  launchInputsOf,
  metadataOptionsOf,
  rootDiskOf,
  variableSettingsOf,
} from "./machine";
import type { Launch } from "./runner";

export function addLaunchTemplate(
  context: Context,
  launch: Launch,
): { launchTemplate: Ref<LaunchTemplate>; revision: Value } {
  const { spec } = context.group;
  const { server } = launch.identity;
  const placement = { groupName: spec.placementGroup, tenancy: spec.tenancy };
  const revision = addRevision(context, launch);
  const preflight = addPreflight(context, launch, revision);
  const defaultTags = defaultTagsOf(context, launch);
  const launchTemplate = context.of(server).add(
    LaunchTemplate,
    labelOf(server.name),
    {
      namePrefix: text`${context.name}-${server.name}-`,
      imageId: imageOf(context, server),
      instanceType: instanceTypeOf(context, server),
      keyName: variableSettingsOf(context).key_name,
      userData: launch.userData.encoded,
      tags: context.tagsOf(server),
      iamInstanceProfile: { name: launch.permissions.profileName },
      networkInterfaces: [eth0Of(context, launch)],
      blockDeviceMappings: [
        {
          deviceName: spec.rootVolume.deviceName ?? preflight.rootDevice,
          ebs: { ...rootDiskOf(context), encrypted: flag(spec.rootVolume.encrypted), deleteOnTermination: flag(true) },
        },
      ],
      metadataOptions: metadataOptionsOf(spec),
      monitoring: { enabled: spec.detailedMonitoring },
      placement: (spec.placementGroup ?? spec.tenancy) ? placement : undefined,
      // With several types, the Auto Scaling group asks for Spot, and refuses a template that does too.
      instanceMarketOptions: spec.spot && !spec.fallbackInstanceTypes ? { marketType: "spot" } : undefined,
      tagSpecifications: [
        // With the revision, berth status sees a change that no other field shows, such as the subnet.
        {
          resourceType: "instance",
          tags: context.tagsOf(
            server,
            undefined,
            { ...server.tags, ...context.deploymentTag, [TAG.revision]: revision },
            defaultTags,
          ),
        },
        // Without Berth's tags, or the role could detach a root disk.
        {
          resourceType: "volume",
          tags: merge(
            defaultTags,
            { Name: text`${context.name}-${server.name}-root` },
            context.usersTags,
            server.rootVolumeTags ?? {},
          ),
        },
      ],
    },
    {
      notes: { create_before_destroy: "Its group passes this on, but not in a plan that targets the template alone." },
      lifecycle: {
        createBeforeDestroy: context.group.lifecycle === "handover" || undefined,
        precondition: [launch.userData.fits],
      },
      dependsOn: [preflight.checks],
    },
  );
  return { launchTemplate, revision };
}

function addRevision(context: Context, launch: Launch): Value {
  const { server } = launch.identity;
  // The user data names a pinned eth0.
  const subnet = context.group.lifecycle === "handover" ? bootSubnetOf(context, server) : undefined;
  return context
    .of(server)
    .local(
      labelOf(server.name, "revision"),
      hashOfInputs(context, launchInputsOf(context, launch, subnet)),
      "Everything that needs a new instance. Tags and the caller's security groups are left out on purpose.",
    );
}

function eth0Of(context: Context, { identity, firewall }: Launch): Arguments<LaunchTemplateNetworkInterfaces> {
  const pinned = primaryOf(identity);
  if (pinned) return { deviceIndex: 0, networkInterfaceId: pinned.id, deleteOnTermination: flag(false) };
  return {
    deviceIndex: 0,
    associatePublicIpAddress: flag(context.input("boot_public_ip")),
    securityGroups: firewall.groupIds,
    deleteOnTermination: flag(true),
  };
}

/** A launch template's switches are strings to CDKTF, since they may be unset. An expression suits both. */
function flag(value: Value): Value {
  return value === null ? null : hcl`${value}`;
}
