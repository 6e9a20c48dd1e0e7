import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { command, replaceWith } from "../advice";
import { conflictsOver } from "../analysis/claims";
import type { Slot } from "../analysis/slot";
import { describeConflicts, type Wording } from "../analysis/conflicts";
import { destroy, precedes, type ApplyStep, write } from "../analysis/order";
import { publicAddressesByVpc } from "../analysis/public-addresses";
import { outlookOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

const TYPES = ["aws_internet_gateway", "aws_internet_gateway_attachment"];
const REFUSAL = "AWS refuses the detach with DependencyViolation, and the provider retries for 20 minutes";

const LINKS: readonly (Slot & Wording)[] = [
  {
    type: "aws_internet_gateway_attachment",
    paths: ["internet_gateway_id"],
    thing: "the gateway",
    outcome: "A gateway belongs to one VPC: AWS refuses with Resource.AlreadyAssociated.",
  },
  ...TYPES.map((type) => ({
    type,
    paths: ["vpc_id"],
    pool: type,
    thing: "the VPC",
    outcome: "A VPC has one gateway: AWS refuses with InvalidParameterValue.",
  })),
];

export const gatewayOrder: Rule = {
  id: "gateway-order",
  severity: "error",
  summary: "An internet gateway is moved or removed in an order that cannot work",
  *check(plan) {
    for (const gateway of plan.ofType(...TYPES)) {
      const detach = detachOf(plan, gateway);
      const problem = detach && (vpcGoesFirst(plan, detach) ?? addressesRemain(plan, detach));
      if (problem) yield problem;
    }
    yield* describeConflicts(plan, conflictsOver(plan, LINKS), ({ slot }) => slot);
  },
};

function detachOf(plan: Plan, gateway: Resource): ApplyStep | undefined {
  if (gateway.was("vpc_id") === undefined) return undefined;
  // Where an attachment owns the link, the gateway only reads it back.
  if (plan.where("aws_internet_gateway_attachment", "internet_gateway_id", gateway.was("id")).length > 0) return;
  if (gateway.destroys) return destroy(gateway);
  const moves = gateway.updates && gateway.changes("vpc_id") && outlookOf(plan, gateway, "vpc_id").kind !== "hidden";
  return moves ? write(gateway) : undefined;
}

function vpcGoesFirst(plan: Plan, detach: ApplyStep): RuleFinding | undefined {
  const vpc = plan.withId("aws_vpc", detach.resource.was("vpc_id"));
  if (detach.kind !== "write" || !vpc?.destroys || !precedes(plan, destroy(vpc), detach)) return undefined;
  return {
    resource: detach.resource,
    related: [vpc],
    message:
      `It is moved in place, so Terraform deletes ${vpc} first and detaches the gateway afterwards. AWS refuses to ` +
      "delete a VPC that has a gateway with DependencyViolation, and by then the rest of the VPC is destroyed.",
    fix: replaceWithVpc(plan, detach.resource, vpc),
  };
}

function addressesRemain(plan: Plan, detach: ApplyStep): RuleFinding | undefined {
  const { resource } = detach;
  const vpcId = resource.was("vpc_id") ?? "";
  const late = (publicAddressesByVpc(plan).get(vpcId) ?? []).filter(
    ({ releases }) => !releases.some((release) => precedes(plan, release, detach)),
  );
  if (late.length === 0) return undefined;

  const stuck = late.filter(({ releases }) => releases.every((release) => precedes(plan, detach, release)));
  const related = (stuck.length > 0 ? stuck : late).map(({ owner }) => owner);
  const isMoved = detach.kind === "write";
  const opening = isMoved ? "It is moved to another VPC in place" : "It is detached from its VPC";
  const story =
    stuck.length > 0
      ? `${opening} while a public address is still mapped there by ${list(related)}. ${REFUSAL} before it fails.`
      : `${opening}, and nothing makes the public address of ${list(related)} go first. While it is there, ${REFUSAL}.`;
  const vpc = plan.withId("aws_vpc", vpcId);
  return {
    resource,
    related,
    // When all of them are being destroyed anyway, the retries usually outlast them.
    severity: stuck.length > 0 || isMoved ? "error" : "warning",
    message: story,
    fix:
      isMoved && vpc?.isReplaced
        ? replaceWithVpc(plan, resource, vpc)
        : stuck.length > 0 || isMoved
          ? "Remove the public addresses in an apply of their own first."
          : goFirst(plan, related, resource),
  };
}

function replaceWithVpc(plan: Plan, gateway: Resource, vpc: Resource): string {
  const replace = replaceWith(plan, [gateway], vpc, "the gateway replaced with the VPC");
  return `Make all that has a public address depend on the gateway, or on the module call around it. ${replace}`;
}

function goFirst(plan: Plan, owners: readonly Resource[], gateway: Resource): string {
  const isInReach = (it: Resource): boolean =>
    it.module === gateway.module && it.isReplaced && !plan.configuration.packageOf(it.block);
  if (owners.every(isInReach))
    return `Give each of them depends_on = [${gateway.label}], and apply that before this change.`;
  return `Destroy them first:${command("terraform", "destroy", ...owners.flatMap((it) => ["-target", it.address]))}`;
}
