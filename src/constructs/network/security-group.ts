import { SecurityGroup } from "@cdktf/provider-aws/lib/security-group";
import { VpcSecurityGroupEgressRule } from "@cdktf/provider-aws/lib/vpc-security-group-egress-rule";
import { VpcSecurityGroupIngressRule } from "@cdktf/provider-aws/lib/vpc-security-group-ingress-rule";
import { call, concat, lookup, merge, text, type Value } from "../../hcl";
import { PULSE_PORT } from "../../protocol";
import { type FullSpec, ingressLabelOf } from "../../spec";
import { isToken } from "../../tokens";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { vpcIdOf, vpcRangeOf } from "./subnets";

type IngressRule = FullSpec["ingress"][number];

export interface Firewall {
  readonly securityGroup?: Ref<SecurityGroup>;
  /** Servers wait for these, so that none boots without a way out. */
  readonly rules: readonly Ref[];
  /** For every interface: Berth's own group and the caller's. */
  readonly groupIds: Value;
}

export function addFirewall(context: Context): Firewall {
  const { main, group } = context;
  const given = context.input("security_group_ids");
  if (!group.spec.createSecurityGroup) return { rules: [], groupIds: given };

  const securityGroup = main.add(
    SecurityGroup,
    "this",
    {
      namePrefix: namePrefixOf(context),
      description: "Servers of a Berth group",
      vpcId: vpcIdOf(context),
      tags: merge({ Name: context.name }, context.tags),
    },
    {
      comment: "Created first, because a group cannot be deleted until the interfaces have moved to its successor.",
      lifecycle: { createBeforeDestroy: true },
    },
  );
  const outbound = (label: string, range: { cidrIpv4: string } | { cidrIpv6: string }): Ref =>
    main.add(
      VpcSecurityGroupEgressRule,
      label,
      {
        securityGroupId: securityGroup.id,
        description: "All outbound traffic",
        ipProtocol: "-1",
        ...range,
        tags: context.tags,
      },
      {
        notes: { ignore_changes: "A description is no reason to touch a rule that servers rely on." },
        lifecycle: { ignoreChanges: ["description"] },
      },
    );
  const egress = [outbound("ipv4", { cidrIpv4: "0.0.0.0/0" })];
  if (group.interfaces.some(({ ipv6 }) => ipv6)) egress.push(outbound("ipv6", { cidrIpv6: "::/0" }));
  const ingress = group.spec.ingress.map((rule, position) => addIngress(context, securityGroup, rule, position));
  if (group.spec.standby === "running") addPulseRule(context, securityGroup);

  return {
    securityGroup,
    // A create-first server passes that order on, and an inbound rule that is replaced so could meet its own double.
    rules: group.lifecycle === "handover" ? egress : [...egress, ...ingress],
    groupIds: main.local("security_group_ids", concat([securityGroup.id], given)),
  };
}

/** EC2 refuses a name that starts like an id. */
function namePrefixOf({ name }: Context): Value {
  const prefix = text`${name}-`;
  if (typeof prefix === "string" && !isToken(prefix)) return prefix.replace(/^sg-/, "sg_");
  return call("replace", prefix, "/^sg-/", "sg_");
}

/** Unless the spec has that very rule, of which EC2 would refuse a second. */
function addPulseRule(context: Context, securityGroup: Ref): void {
  const isSame = ({ members, protocol, port, fromPort, toPort }: IngressRule): boolean =>
    !!members && protocol === "tcp" && [port ?? fromPort, port ?? toPort].every((end) => end === PULSE_PORT);
  if (context.group.spec.ingress.some(isSame)) return;
  const description = "A spare watches its server";
  addIngress(context, securityGroup, { protocol: "tcp", port: PULSE_PORT, vpc: false, members: true, description }, 0);
}

function addIngress(context: Context, securityGroup: Ref, rule: IngressRule, position: number): Ref {
  const isIpv6 = rule.cidr?.includes(":") ?? false;
  const protocols = { tcp: "tcp", udp: "udp", icmp: isIpv6 ? "icmpv6" : "icmp", all: "-1" };
  const everyType = rule.protocol === "icmp" || typeof rule.protocol === "number" ? -1 : undefined;
  const sourceFor = (named?: string): Value | undefined =>
    named && lookup(context.input("ingress_sources"), [named], named);
  const range = rule.vpc ? vpcRangeOf(context) : sourceFor(rule.cidr);
  const added = context.main.add(VpcSecurityGroupIngressRule, ingressLabelOf(rule, position), {
    securityGroupId: securityGroup.id,
    description: rule.description,
    ipProtocol: typeof rule.protocol === "number" ? String(rule.protocol) : protocols[rule.protocol],
    fromPort: rule.port ?? rule.fromPort ?? everyType,
    toPort: rule.port ?? rule.toPort ?? everyType,
    cidrIpv4: isIpv6 ? undefined : range,
    cidrIpv6: isIpv6 ? range : undefined,
    prefixListId: sourceFor(rule.prefixListId),
    referencedSecurityGroupId: rule.members ? securityGroup.id : sourceFor(rule.securityGroupId),
    tags: context.tags,
  });
  const { name, ...unnamed } = rule;
  if (name) moveFromUnnamed(context, ingressLabelOf(unnamed, position), added);
  return added;
}

/** EC2 would refuse the named rule while the unnamed one, which allows the same, is still there. */
function moveFromUnnamed({ group, host }: Context, oldLabel: string, added: Ref): void {
  if (group.spec.ingress.some((other, position) => ingressLabelOf(other, position) === oldLabel)) return;
  const placement = { file: "main.tf", comment: "For a rule that had no name before." };
  host.move(`${VpcSecurityGroupIngressRule.tfResourceType}.${oldLabel}`, added, placement);
}
