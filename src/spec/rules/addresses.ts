import { type Group, type Interface, own, type Server } from "../group";
import type { Problem } from "../problems";
import { type Claim, clashes, pathOf } from "./rule";

export function* addressRules(group: Group): Iterable<Problem> {
  yield* clashes(claims(group), (value, first) => `${value} is also used by ${first}. Give each its own.`);
  for (const server of group.servers) {
    for (const part of group.interfaces) yield* combinations(server, part);
  }
}

function* claims({ servers }: Group): Iterable<Claim> {
  for (const server of servers) {
    for (const [name, settings] of Object.entries(server.interfaces)) {
      for (const key of ["privateIp", "secondaryIps", "ipv6Addresses", "eipAllocationId", "id"] as const) {
        for (const value of [settings[key]].flat()) yield { value, path: pathOf(server, "interfaces", name, key) };
      }
    }
    for (const [name, { id }] of Object.entries(server.volumes)) {
      yield { value: id, path: pathOf(server, "volumes", name, "id") };
    }
  }
}

function* combinations(server: Server, part: Interface): Iterable<Problem> {
  const settings = own(server.interfaces, part.name) ?? {};
  const problem = (key: string, message: string): Problem => ({
    path: pathOf(server, "interfaces", part.name, key),
    message,
  });
  const shared = `interfaces.${part.name}`;

  if (settings.eipAllocationId && !part.elasticIp) {
    yield problem("eipAllocationId", `The interface has no Elastic IP. Set ${shared}.elasticIp to true.`);
  }
  if (settings.ipv6Addresses && !part.ipv6) {
    yield problem("ipv6Addresses", `The interface has no IPv6. Set ${shared}.ipv6 to true.`);
  }
  if (settings.secondaryIps && !settings.privateIp) {
    yield problem("secondaryIps", "Fixed secondary addresses need a fixed primary. Add privateIp.");
  }
  if (settings.privateIp && part.secondaryIpCount > 0) {
    yield problem(
      "privateIp",
      `AWS picks all addresses or none. Replace ${shared}.secondaryIpCount by secondaryIps here.`,
    );
  }
  if (settings.elasticIpTags && (!part.elasticIp || settings.eipAllocationId)) {
    yield problem("elasticIpTags", "Berth allocates no Elastic IP for this interface. Remove this.");
  }
  const addresses = ["privateIp", "secondaryIps", "ipv6Addresses", "subnetId", "eipAllocationId"] as const;
  for (const key of [...addresses, "description", "tags", "elasticIpTags"] as const) {
    if (settings.id && settings[key])
      yield problem(key, "An existing interface keeps what it has. Remove this, or id.");
  }
}
