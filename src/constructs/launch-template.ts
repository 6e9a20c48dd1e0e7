import { DataAwsAmi } from "@cdktf/provider-aws/lib/data-aws-ami";
import { LaunchTemplate, type LaunchTemplateNetworkInterfaces } from "@cdktf/provider-aws/lib/launch-template";
import { hcl, lookup, merge, shortHash, text, type Value } from "../hcl";
import { labelOf, type Server } from "../spec";
import type { Arguments, Ref } from "./builder";
import type { Context } from "./context";
import { primaryOf } from "./identity";
import { imageOf, instanceTypeOf, metadataOptionsOf, rootDiskOf } from "./machine";
import type { Launch } from "./runner";
import { subnetIdOf } from "./subnets";

export function addLaunchTemplate(
  context: Context,
  launch: Launch,
): { launchTemplate: Ref<LaunchTemplate>; revision: Value } {
  const { spec } = context.group;
  const { server } = launch.identity;
  const placement = { groupName: spec.placementGroup, tenancy: spec.tenancy };
  const revision = addRevision(context, launch);
  const launchTemplate = context.of(server).add(
    LaunchTemplate,
    labelOf(server.name),
    {
      namePrefix: text`${context.name}-${server.name}-`,
      imageId: imageOf(context, server),
      instanceType: instanceTypeOf(context, server),
      keyName: spec.keyName,
      userData: launch.userData.encoded,
      tags: context.tagsOf(server),
      iamInstanceProfile: { name: launch.permissions.profileName },
      networkInterfaces: [eth0Of(context, launch)],
      blockDeviceMappings: [
        {
          deviceName: rootDeviceOf(context, server),
          ebs: { ...rootDiskOf(spec), encrypted: flag(spec.rootVolume.encrypted), deleteOnTermination: flag(true) },
        },
      ],
      metadataOptions: metadataOptionsOf(spec),
      monitoring: { enabled: spec.detailedMonitoring },
      placement: (spec.placementGroup ?? spec.tenancy) ? placement : undefined,
      instanceMarketOptions: spec.spot ? { marketType: "spot" } : undefined,
      tagSpecifications: [
        { resourceType: "instance", tags: context.tagsOf(server, undefined, server.tags) },
        // Without Berth's tags, or the role could detach a root disk.
        {
          resourceType: "volume",
          tags: merge(
            { Name: text`${context.name}-${server.name}-root` },
            context.input("tags"),
            server.rootVolumeTags ?? {},
          ),
        },
      ],
    },
    { lifecycle: { precondition: [launch.userData.fits] } },
  );
  return { launchTemplate, revision };
}

export function bootSubnetOf(context: Context, server: Server): Value {
  return lookup(context.input("boot_subnet_ids"), [server.name], subnetIdOf(context, server));
}

function addRevision(context: Context, { identity: { server }, userData, firewall, permissions }: Launch): Value {
  const { spec, createsFirst } = context.group;
  const { sizeGib, type, iops, throughput, encrypted, kmsKeyArn } = spec.rootVolume;
  const machine = context.once("machine", () =>
    context.main.local(
      "machine",
      {
        instance_profile: permissions.profileName,
        // The old eth0 keeps a replaced security group from being deleted until its instance is gone.
        security_group: firewall.securityGroup?.id,
        key_name: spec.keyName,
        root_volume: { size: sizeGib, type, iops, throughput, encrypted, kms_key: kmsKeyArn },
        metadata_tokens: spec.metadataTokens === "optional" ? spec.metadataTokens : undefined,
        metadata_hop_limit: spec.metadataHopLimit,
        detailed_monitoring: spec.detailedMonitoring || undefined,
        spot: spec.spot || undefined,
        placement_group: spec.placementGroup,
        tenancy: spec.tenancy,
      },
      "The launch settings that all servers share, for their revisions.",
    ),
  );
  const subnet = createsFirst ? [bootSubnetOf(context, server)] : [];
  return context
    .of(server)
    .local(
      labelOf(server.name, "revision"),
      shortHash([imageOf(context, server), instanceTypeOf(context, server), ...subnet, userData.fingerprint, machine]),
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

function rootDeviceOf(context: Context, server: Server): Value {
  return (
    context.group.spec.rootVolume.deviceName ??
    context
      .of(server)
      .add(DataAwsAmi, labelOf(server.name), {
        includeDeprecated: true,
        filter: [{ name: "image-id", values: [imageOf(context, server)] }],
      })
      .get("root_device_name")
  );
}

/** A launch template's switches are strings to CDKTF, since they may be unset. An expression suits both. */
function flag(value: Value): Value {
  return value === null ? null : hcl`${value}`;
}
