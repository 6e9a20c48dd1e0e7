import { ingressLabelOf } from "../spec/labels";
import type { ModuleResource } from "./module";
import { type DeployedGroup, groupTagOf, type StateResource } from "./state";

export interface Move {
  readonly from: string;
  /** Inside the module. */
  readonly to: string;
}

export interface Match {
  readonly moves: readonly Move[];
  /** Resources of the group that the module lacks, and that would be destroyed. */
  readonly lost: readonly string[];
  /** Named like the group's, with no tag to say whose they are, and not in the module. */
  readonly doubtful: readonly string[];
  /** Resources of the module that the stack lacks. */
  readonly added: readonly string[];
}

/** Pairs a stack's resources with a module's. Both have the same labels, but for the stack's prefix. */
export function match(group: DeployedGroup, module: readonly ModuleResource[]): Match {
  const free = new Set(module.map(({ address }) => address));
  const moves: Move[] = [];
  const lost: string[] = [];
  const doubtful: string[] = [];
  for (const resource of group.resources) {
    const from = `${resource.type}.${resource.name}`;
    const labels = [resource.name.slice(group.prefix.length), ...ingressLabelsOf(resource)];
    const to = labels.map((label) => `${resource.type}.${label}`).find((address) => free.delete(address));
    if (to) moves.push({ from, to });
    else if (groupTagOf(resource)) lost.push(from);
    else if (!group.longerPrefixes.some((prefix) => resource.name.startsWith(prefix))) doubtful.push(from);
  }
  const added = module.filter((it) => free.has(it.address) && !it.isOptional).map(({ address }) => address);
  return { moves, lost, doubtful, added };
}

interface IngressAttributes {
  readonly ip_protocol: string;
  readonly from_port: number | null;
  readonly to_port: number | null;
  readonly cidr_ipv4: string | null;
  readonly cidr_ipv6: string | null;
  readonly prefix_list_id: string | null;
  readonly referenced_security_group_id: string | null;
  readonly security_group_id: string;
}

/** A stack labels a rule that holds a token by its position. A module labels it by the values that the state has. */
function ingressLabelsOf({ type, name, instances }: StateResource): string[] {
  if (type !== "aws_vpc_security_group_ingress_rule" || !name.includes("_token")) return [];
  const rule = instances[0]?.attributes as unknown as IngressAttributes;
  const protocol = (["tcp", "udp", "icmp"] as const).find((it) => rule.ip_protocol.startsWith(it)) ?? "all";
  const members = rule.referenced_security_group_id === rule.security_group_id;
  const source = {
    members,
    cidr: rule.cidr_ipv4 ?? rule.cidr_ipv6 ?? undefined,
    prefixListId: rule.prefix_list_id ?? undefined,
    securityGroupId: members ? undefined : (rule.referenced_security_group_id ?? undefined),
  };
  const [fromPort, toPort] = [rule.from_port ?? undefined, rule.to_port ?? undefined];
  const hasPorts = protocol === "tcp" || protocol === "udp";
  const spellings = hasPorts ? [{ fromPort, toPort }, ...(fromPort === toPort ? [{ port: fromPort }] : [])] : [{}];
  return spellings.map((ports) => ingressLabelOf({ protocol, ...source, ...ports }, 0));
}
