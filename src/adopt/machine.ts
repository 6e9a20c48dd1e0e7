import { tagsOf } from "../aws/listing";
import { diskSettingsOf } from "./disks";
import { commonest, type Draft, type Moment } from "./draft";
import type { FoundServer } from "./found";

/** The instance itself: its image, size, role and root disk. */
export function adoptMachines(draft: Draft): void {
  const { fleet, spec, takesOver } = draft;
  const [{ instance: first, profile, root }] = fleet;
  const hopLimit = first.MetadataOptions?.HttpPutResponseHopLimit;
  Object.assign(spec, {
    instanceType: commonest(fleet.map(({ instance }) => instance.InstanceType)),
    amiId: commonest(fleet.map(({ instance }) => instance.ImageId)),
    adoptedImageGone: (!takesOver && fleet.some(({ imageExists }) => !imageExists)) || undefined,
    keyName: agreed(draft, "key pair", ({ instance }) => instance.KeyName),
    placementGroup: agreed(draft, "placement group", ({ instance }) => instance.Placement?.GroupName),
    tenancy: agreed(draft, "tenancy", ({ instance }) => instance.Placement?.Tenancy === "dedicated" && "dedicated"),
    spot: takesOver ? agreed(draft, "use of Spot", ({ instance }) => instance.InstanceLifecycle === "spot") : undefined,
    rootVolume: {
      sizeGib: agreed(draft, "size of the root disk", (server) => server.root?.Size),
      ...(root && diskSettingsOf(root)),
    },
    metadataTokens: first.MetadataOptions?.HttpTokens === "optional" ? "optional" : undefined,
    metadataHopLimit: hopLimit === 1 ? undefined : hopLimit,
    detailedMonitoring: first.Monitoring?.State === "enabled" || undefined,
    role: profile?.role,
    instanceProfile: profile?.role && profile.name,
  });

  for (const server of fleet) {
    const { id, instance } = server;
    Object.assign(draft.of(server), {
      amiId: instance.ImageId === spec.amiId ? undefined : instance.ImageId,
      instanceType: instance.InstanceType === spec.instanceType ? undefined : instance.InstanceType,
      subnetId: instance.SubnetId,
      tags: draft.ownTags(server, id, instance.Tags),
      rootVolumeTags: draft.ownTags(server, server.root?.VolumeId, server.root?.Tags),
    });
    if (!takesOver) draft.import("aws_instance", [server.name], id);
    for (const [moment, text] of remarksOn(server, takesOver)) draft.note(moment, server, text);
  }
}

/** For a key that leaves a running instance alone when the spec lacks it. */
function agreed<Value>(draft: Draft, what: string, read: (server: FoundServer) => Value): Value | undefined {
  if (new Set(draft.fleet.map((server) => read(server) || undefined)).size === 1)
    return read(draft.fleet[0]) || undefined;
  for (const server of draft.fleet.filter(read)) {
    const text = `The servers differ in their ${what} (here: ${String(read(server))}), so the spec names none. Choose one.`;
    draft.note("first replacement", server, text);
  }
  return undefined;
}

function* remarksOn(server: FoundServer, takesOver: boolean): Iterable<[Moment, string]> {
  const { instance, profile } = server;
  const metadata = instance.MetadataOptions ?? {};
  const inPlace: Moment = takesOver ? "first replacement" : "first apply";
  const stack = tagsOf(instance.Tags)["aws:cloudformation:stack-name"];

  if (stack)
    yield ["first apply", `The CloudFormation stack ${stack} owns it too. Retain its resources, and delete it.`];
  if (!profile?.role) yield [inPlace, "It has no role, and is given Berth's."];
  if (metadata.HttpEndpoint === "disabled") yield [inPlace, "Instance metadata is turned on: the boot agent reads it."];
  if (metadata.HttpProtocolIpv6 === "enabled") yield [inPlace, "The IPv6 endpoint of instance metadata is turned off."];
  if (instance.State?.Name === "stopped") {
    yield ["first apply", "It stays stopped, and so cannot be registered as an instance target. Start it first."];
  }

  const later = (text: string): [Moment, string] => ["first replacement", text];
  yield later("The root disk is left behind. Move what matters on it into the image, a volume or the prepare script.");
  if (server.hasUserData) {
    yield later(
      "Its user data is not copied, since it may hold secrets. Move what it does into prepare and start. Read it " +
        "with: aws ec2 describe-instance-attribute --attribute userData --instance-id ID",
    );
  }
  if (!server.imageExists) yield later(`The image ${instance.ImageId} is gone, so no successor can launch. Set amiId.`);
  if (instance.Platform) yield later("It runs Windows, and the boot agent needs Linux.");
  if (instance.InstanceLifecycle === "spot" && !takesOver) {
    yield later("It is a Spot instance, and its successor is not. Add spot: true together with that replacement.");
  }
  if (server.terminationProtection || server.stopProtection) {
    yield later("Its protection against a stop or termination gets in the way, and a successor has none. Lift it.");
  }
  const lost = unspokenSettings(server);
  if (lost.length > 0) yield later(`A spec has no key for these, so its successor lacks them: ${lost.join(", ")}.`);
}

function unspokenSettings({ instance, terminatesOnShutdown, autoScalingGroup: group }: FoundServer): string[] {
  const settings = {
    "a launch template": !group && tagsOf(instance.Tags)["aws:ec2launchtemplate:id"],
    "a dedicated host": instance.Placement?.Tenancy === "host",
    "a targeted capacity reservation": instance.CapacityReservationSpecification?.CapacityReservationTarget,
    hibernation: instance.HibernationOptions?.Configured,
    "Nitro Enclaves": instance.EnclaveOptions?.Enabled,
    "tags in instance metadata": instance.MetadataOptions?.InstanceMetadataTags === "enabled",
    "licence configurations": instance.Licenses?.length,
    "automatic recovery turned off": instance.MaintenanceOptions?.AutoRecovery === "disabled",
    "termination on shutdown": terminatesOnShutdown,
    "a Classic Load Balancer": group?.LoadBalancerNames?.length,
    "a mixed instances policy": group?.MixedInstancesPolicy,
    "the load balancer's health check (set healthCheck)": group?.HealthCheckType?.includes("ELB"),
  };
  return Object.entries(settings).flatMap(([name, isSet]) => (isSet ? [name] : []));
}
