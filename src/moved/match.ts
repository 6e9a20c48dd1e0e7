import { ingressLabelOf } from "../spec/labels";
import type { Resource } from "../terraform/plan/resource";
import type { StackResources } from "./stack-resources";
import type { ModuleResource } from "./module";

export interface Move {
  readonly from: string;
  /** Inside the module. */
  readonly to: string;
}

export interface Match {
  readonly moves: readonly Move[];
  /** Resources of the group that the module lacks, and that would be destroyed. */
  readonly lost: readonly string[];
  /** Resources of the module that the stack lacks. */
  readonly added: readonly string[];
}

/** Pairs a stack's resources with a module's. Both have the same labels, but for the stack's prefix. */
export function match(group: StackResources, module: readonly ModuleResource[]): Match {
  const free = new Set(module.map(({ address }) => address));
  const moves: Move[] = [];
  const lost: string[] = [];
  // One block moves all the instances of a resource.
  for (const [from, resource] of new Map(group.resources.map((it) => [it.block, it]))) {
    const labels = [group.labelOf(resource), ...ingressLabelsOf(resource)];
    const to = labels.map((label) => `${resource.type}.${label}`).find((address) => free.delete(address));
    if (to) moves.push({ from, to });
    else lost.push(from);
  }
  const added = module.filter((it) => free.has(it.address) && !it.isOptional).map(({ address }) => address);
  return { moves, lost, added };
}

/** A stack labels a rule that holds a token by its position. A module labels it by the values that the state has. */
function ingressLabelsOf(rule: Resource): string[] {
  if (rule.type !== "aws_vpc_security_group_ingress_rule" || !rule.name.includes("_token")) return [];
  const protocol = (["tcp", "udp", "icmp"] as const).find((it) => rule.was("ip_protocol")?.startsWith(it)) ?? "all";
  const members = rule.was("referenced_security_group_id") === rule.was("security_group_id");
  const source = {
    members,
    cidr: rule.was("cidr_ipv4") ?? rule.was("cidr_ipv6"),
    prefixListId: rule.was("prefix_list_id"),
    securityGroupId: members ? undefined : rule.was("referenced_security_group_id"),
  };
  const [fromPort, toPort] = ["from_port", "to_port"].map((path) => rule.before(path).map(Number)[0]);
  const hasPorts = protocol === "tcp" || protocol === "udp";
  const spellings = hasPorts ? [{ fromPort, toPort }, ...(fromPort === toPort ? [{ port: fromPort }] : [])] : [{}];
  const sources = [{ ...source, vpc: false }, ...(source.cidr ? [{ members: false, vpc: true }] : [])];
  return sources.flatMap((from) => spellings.map((ports) => ingressLabelOf({ protocol, ...from, ...ports }, 0)));
}
