// Terraform has no notion of a group of servers, so it is read from what they share.
import { indexBy, once } from "../../collections";
import { TAG } from "../../protocol";
import { type FoundMarker, Owners } from "../../terraform/owners";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { isStillDeclared } from "./losses";

const ownersIn = once((plan: Plan) => new Owners(plan));

export function berthGroupOf(plan: Plan, server: Resource): FoundMarker | undefined {
  return ownersIn(plan).of(server)?.group;
}

/** Whether a volume or an Elastic IP goes although its group protects it. A destroy that Terraform has planned is meant. */
export function isProtectedByBerth(plan: Plan, resource: Resource): boolean {
  const isLost = resource.isReplaced || (resource.destroys && !isStillDeclared(resource));
  const isPart = ["aws_eip", "aws_ebs_volume"].includes(resource.type) && resource.tag(TAG.group) !== undefined;
  return isLost && isPart && !!berthGroupOf(plan, resource)?.marker.protects;
}

/** Sorts servers into groups. Any one bond joins two of them. */
export function groupsOf(plan: Plan, servers: readonly Resource[]): Resource[][] {
  const bonds = new Map(servers.map((server) => [server, bondsOf(plan, server)]));
  const byBond = indexBy(servers, (server) => bonds.get(server) ?? []);
  const groups: Resource[][] = [];
  const placed = new Set<Resource>();

  for (const server of servers) {
    if (placed.has(server)) continue;
    const group = new Set([server]);
    for (const member of group) {
      placed.add(member);
      for (const bond of bonds.get(member) ?? []) {
        for (const peer of byBond.get(bond) ?? []) group.add(peer);
        byBond.delete(bond);
      }
    }
    groups.push([...group]);
  }
  return groups;
}

function bondsOf(plan: Plan, server: Resource): string[] {
  const berth = berthGroupOf(plan, server)?.markerResource.address ?? server.tag(TAG.group);
  if (berth !== undefined) return [`berth ${berth}`];

  const registrations = [server.was("id"), server.was("private_ip")].flatMap((target) =>
    plan.where("aws_lb_target_group_attachment", "target_id", target),
  );
  const targetGroups = [
    ...registrations.map((it) => it.was("target_group_arn")),
    ...server.before("target_group_arns"),
  ];
  // A depends_on chain between like servers is the usual attempt at a rolling update.
  const build = `${server.was("ami")} ${server.was("instance_type")}`;
  const chain = [server.block, ...plan.configuration.explicitDependenciesOf(server.block)];
  const name = server.was("tags.Name");

  const bonds = [`block ${stemOf(server.block)}`];
  if (name !== undefined && stemOf(name) !== name) bonds.push(`name ${stemOf(name)}`);
  for (const arn of targetGroups) if (arn !== undefined) bonds.push(`target ${arn}`);
  for (const block of chain) if (block.includes("aws_instance.")) bonds.push(`chain ${block} ${build}`);
  return bonds;
}

const WORDS = "primary|secondary|standby|one|two|three|first|second|third|blue|green";
/** At the end of a part of a name: a letter or one of the words on its own, a number, or a capital. */
const DISTINCTION = new RegExp(`(?:(?<=^|[._-])(?:[a-z]|${WORDS})|\\d+[a-z]?|(?<=[a-z])[A-Z])(?=$|[._-])`, "g");

/** Drops what tells peers apart: `web_1`, `web2`, `web-b` and CDKTF's `web_2_3F9A61C0` all give `web`. */
function stemOf(name: string): string {
  return name
    .replace(/_[0-9A-F]{8}$/, "")
    .replace(DISTINCTION, "")
    .replace(/[_-]+(?=$|[._-])/g, "");
}
