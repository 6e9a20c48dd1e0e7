import {
  type Group,
  type Interface,
  own,
  secondaryElasticIpCountOf,
  type Server,
  subnetNameOf,
  type Volume,
} from "./group";
import { labelOf } from "./labels";
import { copiesOf, ORIGINAL } from "./volume-copies";
import { fixedKeyOf } from "./volume-key";

/** An interface, Elastic IP or volume that the group creates, and so can destroy. */
export interface OwnPart {
  /** As messages, the manifest and the state call it. */
  readonly name: string;
  readonly server: Server;
  readonly kind: "interface" | "address" | "volume";
  /** The name of its interface or volume in the spec. */
  readonly of: string;
  /** The settings that AWS cannot change, so that the provider replaces the part. One that is left out stays as it is. */
  readonly madeWith?: Readonly<Record<string, string>>;
  /** Whether a new one needs a new instance. */
  readonly heldAtLaunch: boolean;
}

export function ownPartsOf(group: Group): OwnPart[] {
  return group.servers.flatMap((server) => {
    const interfaces = group.interfaces.filter(({ name }) => !own(server.interfaces, name)?.id);
    const addresses = interfaces.filter((it) => it.elasticIp && !own(server.interfaces, it.name)?.eipAllocationId);
    return [
      ...interfaces.map((part) => interfacePart(group, server, part)),
      ...addresses.map((part) => addressPart(server, part)),
      ...interfaces.flatMap((part) => secondaryAddressParts(server, part)),
      ...group.volumes.flatMap((part) => volumeParts(server, part)),
    ];
  });
}

/** The Elastic IPs that the spec brings, as they would be if they were the group's own. */
export function givenAddressesOf({ servers, interfaces }: Group): OwnPart[] {
  return servers.flatMap((server) =>
    interfaces
      .filter(({ name }) => own(server.interfaces, name)?.eipAllocationId)
      .map((part) => addressPart(server, part)),
  );
}

/** In instance mode, any interface but eth0 comes and goes while the instance runs. */
export function isHeldAtLaunch({ lifecycle }: Group, { deviceIndex }: Interface): boolean {
  return lifecycle !== "instance" || deviceIndex === 0;
}

/** Text that changes when the server's subnet does. */
export function subnetOf(group: Group, server: Server): string {
  const { network, subnetIds } = group.spec;
  const name = subnetNameOf(group, server) ?? "";
  const subnet = own(network?.subnets, name);
  if (!network || !subnet) return server.subnetId ?? own(subnetIds, server.name) ?? "var.subnet_ids";
  const zone = subnet.zone.replace(/^[a-z-]+-\d+(?=[a-z]$)/, "");
  return `${labelOf(name)}, index ${subnet.index} of ${network.cidr} in zone ${zone}`;
}

function interfacePart(group: Group, server: Server, part: Interface): OwnPart {
  const { subnetId = subnetOf(group, server), privateIp } = own(server.interfaces, part.name) ?? {};
  return {
    name: `server ${server.name}: interface ${part.name}`,
    server,
    kind: "interface",
    of: part.name,
    madeWith: { subnet: subnetId, ...(privateIp && { privateIp }) },
    heldAtLaunch: isHeldAtLaunch(group, part),
  };
}

function addressPart(server: Server, part: Interface): OwnPart {
  const name = `server ${server.name}: Elastic IP of ${part.name}`;
  return { name, server, kind: "address", of: part.name, heldAtLaunch: false };
}

function secondaryAddressParts(server: Server, part: Interface): OwnPart[] {
  return Array.from({ length: secondaryElasticIpCountOf(server, part) }, (_, index) => ({
    ...addressPart(server, part),
    name: `server ${server.name}: secondary Elastic IP ${index + 1} of ${part.name}`,
  }));
}

export function volumeNameOf(server: Server, volume: Volume, origin = ORIGINAL): string {
  return `server ${server.name}: volume ${volume.name}${origin === ORIGINAL ? "" : ` from ${origin}`}`;
}

function volumeParts(server: Server, volume: Volume): OwnPart[] {
  const { id, snapshotId } = own(server.volumes, volume.name) ?? {};
  const kmsKeyArn = fixedKeyOf(volume);
  const settings = { ...(volume.encrypted && { encrypted: "true" }), ...(kmsKeyArn && { kmsKeyArn }) };
  return copiesOf(server, volume)
    .filter(({ origin }) => origin !== ORIGINAL || !id)
    .map(({ origin, isKept }) => ({
      name: volumeNameOf(server, volume, origin),
      server,
      kind: "volume",
      of: volume.name,
      madeWith: isKept ? undefined : { ...settings, ...(snapshotId && origin === ORIGINAL && { snapshotId }) },
      heldAtLaunch: !isKept,
    }));
}
