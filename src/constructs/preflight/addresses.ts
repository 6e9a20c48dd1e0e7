import { DataAwsSubnet } from "@cdktf/provider-aws/lib/data-aws-subnet";
import { at, call, choose, concat, Expression, hcl, isList, lookup, text, type Value } from "../../hcl";
import { type Interface, labelOf, own, type Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { builderOf } from "../core/stamps";
import { ownSubnet } from "../network/subnets";

// Longer than a server's name, so that no server's own lookup has the label.
const LOOKUP = "subnet_for_its_fixed_addresses";

/** Refuses a fixed address that the subnet cannot give. AWS would do so only once the old interface is gone. */
export function addressConditions(context: Context, server: Server, part: Interface, subnetId: Value): Condition[] {
  const ipv4s = fixedIpv4s(context, server, part);
  const hasIpv6s = own(server.interfaces, part.name)?.ipv6Addresses !== undefined;
  if (!ipv4s && !hasIpv6s) return [];

  const build = builderOf(context, server);
  const label = (ending: string): string => labelOf(server.name, part.name, ending);
  const subnet = build.add(DataAwsSubnet, label(LOOKUP), { id: subnetId });
  const holds = (version: 4 | 6, addresses: Value, cidr: Value): Condition => {
    const range = hcl`${build.local(label(`ipv${version}_range`), cidr)}`;
    const misfits = build.local(label(`ipv${version}_misfits`), misfitsOf(addresses, range, version));
    const fault = text`Interface ${part.name} of server ${server.name} cannot have ${call("join", ", ", misfits)} in ${range}`;
    return {
      condition: hcl`length(${misfits}) == 0`,
      errorMessage: text`${fault}. Use addresses of that subnet, other than its first four and its last, which AWS reserves.`,
    };
  };

  const conditions: Condition[] = [];
  if (ipv4s) conditions.push(holds(4, ipv4s, rangeOf(context, server, part, subnet.get("cidr_block"))));
  if (hasIpv6s) {
    const range = subnet.get("ipv6_cidr_block");
    // The same apply may give the subnet its IPv6 range.
    const listed = at(context.input("ipv6_addresses"), server.name, part.name);
    conditions.push(holds(6, call("compact", choose(hcl`${range} == ""`, [], listed)), range));
  }
  return conditions;
}

/** Nothing if the interface is sure to have none. */
export function fixedIpv4s(context: Context, server: Server, part: Interface): Value | undefined {
  if (part.secondaryIpCount > 0) return undefined;
  const keys = [server.name, part.name];
  const primary = lookup(context.input("private_ips"), keys, [], (ip) => [ip]);
  const listed = own(server.interfaces, part.name)?.secondaryIps;
  const all = concat(primary, listed ? at(context.input("secondary_ips"), ...keys) : []);
  return isList(all) && all.length === 0 ? undefined : call("compact", all);
}

/** A plan knows the range of a subnet of `network` before the subnet can be looked up. */
function rangeOf(context: Context, server: Server, part: Interface, found: Expression): Value {
  const planned = ownSubnet(context, server)?.subnet.get("cidr_block");
  if (!planned) return found;
  const elsewhere = lookup(context.input("interface_subnet_ids"), [server.name, part.name], null);
  return choose(elsewhere instanceof Expression ? hcl`${elsewhere} == null` : !elsewhere, planned, found);
}

/** Terraform has no `cidrcontains`, so this compares the first addresses of two ranges of one size. */
function misfitsOf(addresses: Value, range: Expression, version: 4 | 6): Expression {
  const spelt = version === 4 ? hcl`ip` : hcl`cidrhost("\${ip}/128", 0)`;
  return hcl`[
  for ip in ${addresses} : ip if !try(
    cidrhost("\${ip}/\${split("/", ${range})[1]}", 0) == cidrhost(${range}, 0) &&
    !contains([for host in [0, 1, 2, 3, -1] : cidrhost(${range}, host)], ${spelt}),
    false,
  )
]`;
}
