import type { Address } from "@aws-sdk/client-ec2";
import { commonest, type Draft, isSame } from "./draft";
import { type FoundInterface, type FoundServer, lastingInterfaces, pinnableInterfaces } from "./found";

/** What the interfaces at one device index have in common, which is all that a spec can say of them. */
interface Slot {
  readonly name: string;
  readonly elasticIp: boolean;
  readonly ipv6: boolean;
  readonly filtering: ReturnType<typeof filteringOf>;
}

export function interfaceNameOf({ deviceIndex }: FoundInterface): string {
  return deviceIndex === 0 ? "main" : `eth${deviceIndex}`;
}

export function adoptInterfaces(draft: Draft): void {
  const { fleet, spec, takesOver } = draft;
  const slots = pinnableInterfaces(fleet[0]).map((first, position) => {
    const all = fleet.flatMap((server) => pinnableInterfaces(server)[position] ?? []);
    return {
      name: interfaceNameOf(first),
      deviceIndex: first.deviceIndex,
      elasticIp: all.every(primaryAddressOf),
      ipv6: all.every(({ eni }) => eni.Ipv6Addresses?.length),
      filtering: commonest(all.map(filteringOf)),
    };
  });
  const bootInterfaces = takesOver ? fleet.flatMap(({ interfaces }) => interfaces[0] ?? []) : [];
  const everywhere = [...slots.map(({ filtering }) => filtering), ...bootInterfaces.map(filteringOf)]
    .map(({ groupIds }) => groupIds)
    .reduce((shared, groupIds) => shared.filter((id) => groupIds.includes(id)));

  spec.createSecurityGroup = false;
  spec.securityGroupIds = everywhere;
  if (takesOver) spec.bootInterface = { publicIp: bootInterfaces.some(({ eni }) => eni.Association?.PublicIp) };
  for (const { name, deviceIndex, elasticIp, ipv6, filtering } of slots) {
    (spec.interfaces ??= {})[name] = {
      deviceIndex,
      elasticIp: elasticIp || undefined,
      ipv6: ipv6 || undefined,
      sourceDestCheck: filtering.sourceDestCheck && undefined,
      securityGroupIds: filtering.groupIds.filter((id) => !everywhere.includes(id)),
      protect: true,
    };
  }

  for (const server of fleet) {
    const pinnable = pinnableInterfaces(server);
    for (const found of server.interfaces) {
      const slot = slots[pinnable.indexOf(found)];
      if (slot) adoptInterface(draft, server, found, slot);
      else if (!lastingInterfaces(server).includes(found)) noteThrowaway(draft, server, found, everywhere);
      else draft.note("first replacement", server, `${found.id} is on a further network card. Attach it yourself.`);
    }
    if (slots.length === 0) {
      const text =
        "It holds no secondary interface, and gets a new one. If it should hold one, attach it and adopt again.";
      draft.note("first apply", server, text);
    } else if (takesOver && slots.some(({ elasticIp }) => elasticIp)) {
      const text = "Outbound traffic leaves by the first Elastic IP. If it must not, set egressInterface to eth0.";
      draft.note("first replacement", server, text);
    }
    for (const { tableId, destination, interfaceId } of server.routes) {
      const route = `The route to ${destination} in ${tableId} points at ${interfaceId}`;
      if (pinnable.some(({ id }) => id === interfaceId)) draft.note("never", server, `${route}, and keeps working.`);
      else draft.note("first replacement", server, `${route}, which is not pinned. Replace it by one in routes.`);
    }
  }
}

function adoptInterface(draft: Draft, server: FoundServer, found: FoundInterface, slot: Slot): void {
  const { id, eni } = found;
  const names = [server.name, slot.name];
  const own = (draft.of(server).interfaces ??= {});
  if (found.deviceIndex !== 0 && !draft.takesOver) {
    draft.import("aws_network_interface_attachment", names, eni.Attachment?.AttachmentId);
  }
  if (eni.Association?.PublicIp && !primaryAddressOf(found)) {
    const text = `The public address ${eni.Association.PublicIp} is only lent, and AWS takes it back at any stop.`;
    draft.note("first replacement", server, `${text} No tool can keep it: move its users to an Elastic IP.`);
  }
  if (!isSame(filteringOf(found), slot.filtering)) {
    own[slot.name] = { id };
    const text = `${id} differs from the other servers' ${slot.name} in its security groups or source check`;
    return draft.note("never", server, `${text}, so it and its Elastic IPs are used by id and not imported.`);
  }

  const address = slot.elasticIp ? primaryAddressOf(found) : undefined;
  const secondaryIps = (eni.PrivateIpAddresses ?? []).flatMap((it) => (it.Primary ? [] : (it.PrivateIpAddress ?? [])));
  const ipv6Addresses = (eni.Ipv6Addresses ?? [])
    .toSorted((left, right) => Number(right.IsPrimaryIpv6 ?? false) - Number(left.IsPrimaryIpv6 ?? false))
    .flatMap(({ Ipv6Address }) => Ipv6Address ?? []);
  own[slot.name] = {
    privateIp: eni.PrivateIpAddress,
    secondaryIps,
    ipv6Addresses: slot.ipv6 ? ipv6Addresses : undefined,
    subnetId: eni.SubnetId === server.instance.SubnetId ? undefined : eni.SubnetId,
    description: eni.Description || undefined,
    tags: draft.ownTags(server, id, eni.TagSet),
    elasticIpTags: address && draft.ownTags(server, address.AllocationId, address.Tags),
  };
  draft.import("aws_network_interface", names, id);
  if (address) {
    draft.import("aws_eip", names, address.AllocationId, "[0]");
    draft.import("aws_eip_association", names, address.AssociationId);
  }

  const unspoken = [
    ...found.addresses.filter((it) => it !== address).map(({ PublicIp }) => `the Elastic IP ${PublicIp}`),
    ...(slot.ipv6 ? [] : ipv6Addresses),
    ...(eni.Ipv4Prefixes ?? []).map(({ Ipv4Prefix }) => `the prefix ${Ipv4Prefix}`),
    ...(eni.Ipv6Prefixes ?? []).map(({ Ipv6Prefix }) => `the prefix ${Ipv6Prefix}`),
  ];
  if (unspoken.length > 0) draft.note("never", server, `${id} also keeps, outside the spec: ${unspoken.join(", ")}.`);
}

function noteThrowaway(draft: Draft, server: FoundServer, found: FoundInterface, everywhere: string[]): void {
  const { id, eni, addresses } = found;
  const note = (text: string): void => draft.note("first replacement", server, text);
  const lacking = filteringOf(found).groupIds.filter((groupId) => !everywhere.includes(groupId));
  if (lacking.length > 0) {
    note(`The new eth0 has only securityGroupIds, without ${lacking.join(", ")}. It must reach the AWS APIs.`);
  }
  if (eni.SourceDestCheck === false) note("The new eth0 checks sources. Forward through a pinned interface.");
  for (const { PublicIp, AllocationId } of addresses) {
    note(
      `The Elastic IP ${PublicIp} is on eth0, which is not pinned. Free it, and use eipAllocationId: ${AllocationId}.`,
    );
  }
  if (!eni.Attachment?.DeleteOnTermination) {
    note(`${id} is eth0, which a takeover cannot move. To keep it, name it by id with deviceIndex: 0.`);
  }
}

function filteringOf({ eni }: FoundInterface): { groupIds: string[]; sourceDestCheck: boolean } {
  const groupIds = (eni.Groups ?? []).flatMap(({ GroupId }) => GroupId ?? []).sort();
  return { groupIds, sourceDestCheck: eni.SourceDestCheck ?? true };
}

function primaryAddressOf({ eni, addresses }: FoundInterface): Address | undefined {
  return addresses.find(({ PrivateIpAddress }) => PrivateIpAddress === eni.PrivateIpAddress);
}
