import { DataAwsNetworkInterface } from "@cdktf/provider-aws/lib/data-aws-network-interface";
import { Ec2Tag } from "@cdktf/provider-aws/lib/ec2-tag";
import { NetworkInterface, type NetworkInterfaceConfig } from "@cdktf/provider-aws/lib/network-interface";
import { at, call, concat, type Expression, hcl, lookup, merge, type Value, type ValueMap } from "../../hcl";
import { TAG, timeoutsTagOf } from "../../protocol";
import {
  agentsTagsOf,
  type Interface,
  labelOf,
  own,
  portsOf,
  secondaryElasticIpCountOf,
  type Server,
  targetsOf,
} from "../../spec";
import type { Arguments, Builder } from "../core/builder";
import type { Context } from "../core/context";
import { lift } from "../core/json-syntax";
import type { Ref } from "../core/ref";
import type { Firewall } from "../network/security-group";
import { subnetIdOf } from "../network/subnets";
import { addressConditions } from "../preflight/addresses";
import { takenConditions } from "../preflight/taken-addresses";
import { addElasticIps, type ElasticIps } from "./elastic-ips";
import { targetTags } from "./targets";

export const IP_VERSIONS = [4, 6] as const;

/** A pinned interface of one server. None of it depends on an instance. */
export interface PinnedInterface extends Partial<ElasticIps> {
  readonly part: Interface;
  readonly id: Expression;
  readonly subnetId: Value;
  /** By IP version. A plan knows them before the interface exists. */
  readonly addressCounts: Readonly<Record<4 | 6, number | Expression>>;
  readonly privateIp: Expression;
  readonly macAddress: Expression;
  readonly ipv6Address?: Expression;
  /** Missing if the spec names an existing interface. */
  readonly resource?: Ref<NetworkInterface>;
  /** Berth's tags on an existing interface. */
  readonly tags?: Ref;
}

export function addInterface(context: Context, firewall: Firewall, server: Server, part: Interface): PinnedInterface {
  const { id, description, tags } = own(server.interfaces, part.name) ?? {};
  if (id) return referTo(context, server, part);

  const subnetId = interfaceSubnetOf(context, server, part);
  const precondition = [
    ...addressConditions(context, server, part, subnetId),
    ...takenConditions(context, server, part),
  ];
  const resource = context.of(server).add(
    NetworkInterface,
    labelOf(server.name, part.name),
    {
      subnetId,
      description,
      ...ipv4Addresses(context, server, part),
      ...ipv6Addresses(context, server, part),
      securityGroups: concat(firewall.groupIds, lift(part.securityGroupIds)),
      sourceDestCheck: part.sourceDestCheck && undefined,
      tags: context.tagsOf(server, part.name, { ...tags, ...identityTags(context, server, part) }),
    },
    {
      notes: {
        ignore_changes: "attach-eni keeps its records in the tags of state, and an aws_ec2_tag sets any other.",
      },
      lifecycle: {
        preventDestroy: part.protect || undefined,
        ignoreChanges: othersTagsOf(context, part),
        precondition,
      },
    },
  );
  return {
    part,
    resource,
    id: resource.id,
    subnetId,
    addressCounts: addressCountsOf(context, server, part),
    privateIp: resource.get("private_ip"),
    macAddress: resource.get("mac_address"),
    ipv6Address: part.ipv6 ? ipv6AddressOf(context, server, part, resource) : undefined,
    ...(part.elasticIp && addElasticIps(context, server, part, resource)),
  };
}

export function interfaceSubnetOf(context: Context, server: Server, part: Interface): Value {
  if (own(server.interfaces, part.name)?.id) return lookUp(context, server, part).get("subnet_id");
  return lookup(context.input("interface_subnet_ids"), [server.name, part.name], subnetIdOf(context, server));
}

function othersTagsOf({ group }: Context, part: Interface): string[] {
  const keys = [...agentsTagsOf(group), ...(group.lifecycle !== "instance" ? [TAG.launched] : [])];
  return part === group.interfaces[0] ? keys.map((key) => `tags["${key}"]`) : [];
}

function addressCountsOf(context: Context, server: Server, part: Interface): PinnedInterface["addressCounts"] {
  const { secondaryIps, ipv6Addresses } = own(server.interfaces, part.name) ?? {};
  const listedIn = (input: "secondary_ips" | "ipv6_addresses"): Expression =>
    call("length", at(context.input(input), server.name, part.name));
  return {
    4: secondaryIps ? hcl`1 + ${listedIn("secondary_ips")}` : 1 + part.secondaryIpCount,
    6: ipv6Addresses ? listedIn("ipv6_addresses") : Number(part.ipv6),
  };
}

function ipv4Addresses(context: Context, server: Server, part: Interface): Partial<Arguments<NetworkInterfaceConfig>> {
  if (part.secondaryIpCount > 0) return { privateIpsCount: part.secondaryIpCount };
  const keys = [server.name, part.name];
  const primaries = context.input("private_ips");
  if (!own(server.interfaces, part.name)?.secondaryIps)
    return { privateIps: lookup(primaries, keys, null, (ip) => [ip]) };
  // Only the ordered list says which address is the primary.
  return {
    privateIpListEnabled: true,
    privateIpList: concat([at(primaries, ...keys)], at(context.input("secondary_ips"), ...keys)),
  };
}

function ipv6Addresses(context: Context, server: Server, part: Interface): Partial<Arguments<NetworkInterfaceConfig>> {
  if (!part.ipv6) return {};
  if (!own(server.interfaces, part.name)?.ipv6Addresses) return { ipv6AddressCount: 1, enablePrimaryIpv6: true };
  // Not the ordered list, which the provider leaves out when it creates an interface.
  return { ipv6Addresses: at(context.input("ipv6_addresses"), server.name, part.name) };
}

/** The address for outputs and records. Of fixed ones it is the first, in whatever order AWS lists them. */
function ipv6AddressOf(context: Context, server: Server, part: Interface, eni: Ref): Expression {
  if (!own(server.interfaces, part.name)?.ipv6Addresses) return eni.get("ipv6_address_list[0]");
  return hcl`${at(context.input("ipv6_addresses"), server.name, part.name)}[0]`;
}

/** How the boot agent and `berth status` find an interface and learn what it is for. */
function identityTags(context: Context, server: Server, part: Interface): ValueMap {
  const { spec, lifecycle, interfaces } = context.group;
  const targets = targetsOf(context.group, server);
  const secondaries = secondaryElasticIpCountOf(server, part);
  const registers = lifecycle !== "instance" && !server.retired;
  const flag = (isSet: boolean): string | undefined => (isSet ? "true" : undefined);
  return {
    ...context.deploymentTag,
    [TAG.interface]: part.name,
    [TAG.deviceIndex]: String(part.deviceIndex),
    [TAG.peer]: flag(part === interfaces[0]),
    [TAG.ports]: part === interfaces[0] ? portsOf(context.group) : undefined,
    [TAG.timeouts]: part === interfaces[0] && lifecycle !== "instance" ? timeoutsTagOf(spec.rollout) : undefined,
    [TAG.public]: flag(part.elasticIp),
    [TAG.elasticIps]: secondaries > 0 ? String(1 + secondaries) : undefined,
    [TAG.retired]: flag(server.retired),
    ...targetTags(context, registers ? targets.filter((target) => target.interface === part.name) : []),
  };
}

function givenIdOf(context: Context, server: Server, part: Interface): Value {
  return at(context.input("network_interface_ids"), server.name, part.name);
}

function lookUp(context: Context, server: Server, part: Interface): Ref {
  const label = labelOf(server.name, part.name);
  return context.once(`interface ${label}`, () =>
    context.of(server).add(DataAwsNetworkInterface, label, { id: givenIdOf(context, server, part) }),
  );
}

function referTo(context: Context, server: Server, part: Interface): PinnedInterface {
  const build = context.of(server);
  const label = labelOf(server.name, part.name);
  const id = givenIdOf(context, server, part);
  const found = lookUp(context, server, part);
  return {
    part,
    tags: tagExisting(context, build, label, id, {
      [TAG.server]: server.name,
      ...identityTags(context, server, part),
    }),
    id: hcl`${id}`,
    subnetId: found.get("subnet_id"),
    addressCounts: { 4: call("length", found.get("private_ips")), 6: call("length", found.get("ipv6_addresses")) },
    privateIp: found.get("private_ip"),
    macAddress: found.get("mac_address"),
    ipv6Address: part.ipv6 ? hcl`sort(${found.get("ipv6_addresses")})[0]` : undefined,
    publicIp: part.elasticIp ? found.get("association[0].public_ip") : undefined,
  };
}

/** Puts Berth's tags, and only those, on something that the group refers to and does not own. */
export function tagExisting(context: Context, build: Builder, label: string, id: Value, tags: ValueMap): Ref {
  return build.add(
    Ec2Tag,
    label,
    { resourceId: id, key: hcl`each.key`, value: hcl`each.value` },
    { forEach: merge({ [TAG.group]: context.name }, tags) },
  );
}
