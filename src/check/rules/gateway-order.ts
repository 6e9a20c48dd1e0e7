import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { conflictsOver, describeConflict, type Slot, type Wording } from "../analysis/claims";
import { destroy, precedes, type Step, write } from "../analysis/order";
import { publicAddressesByVpc } from "../analysis/public-addresses";
import { outlookOf } from "../analysis/unknowns";
import type { Problem, Rule } from "../finding";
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
    for (const conflict of conflictsOver(plan, LINKS)) yield describeConflict(plan, conflict, conflict.slot);
  },
};

function detachOf(plan: Plan, gateway: Resource): Step | undefined {
  if (gateway.was("vpc_id") === undefined) return undefined;
  // Where an attachment owns the link, the gateway only reads it back.
  if (plan.where("aws_internet_gateway_attachment", "internet_gateway_id", gateway.was("id")).length > 0) return;
  if (gateway.destroys) return destroy(gateway);
  const moves = gateway.updates && gateway.changes("vpc_id") && outlookOf(plan, gateway, "vpc_id").kind !== "hidden";
  return moves ? write(gateway) : undefined;
}

function vpcGoesFirst(plan: Plan, detach: Step): Problem | undefined {
  const vpc = plan.withId("aws_vpc", detach.resource.was("vpc_id"));
  if (detach.kind !== "write" || !vpc?.destroys || !precedes(plan, destroy(vpc), detach)) return undefined;
  return {
    resource: detach.resource,
    related: [vpc],
    message:
      `It is moved in place, so Terraform deletes ${vpc} first and detaches the gateway afterwards. AWS refuses to ` +
      "delete a VPC that has a gateway with DependencyViolation, and by then the rest of the VPC is destroyed.",
    fix: replaceWithVpc(vpc),
  };
}

function addressesRemain(plan: Plan, detach: Step): Problem | undefined {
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
  const order = `Remove the public addresses first, or have their owners replaced with the gateway and depends_on it.`;
  return {
    resource,
    related,
    // When all of them are being destroyed anyway, the retries usually outlast them.
    severity: stuck.length > 0 || isMoved ? "error" : "warning",
    message: story,
    fix: isMoved ? replaceWithVpc(plan.withId("aws_vpc", vpcId)) : stuck.length > 0 ? order : dependOn(resource),
  };
}

function replaceWithVpc(vpc: Resource | undefined): string {
  return (
    `Have the gateway replaced with the VPC: replace_triggered_by = [${vpc?.label ?? "<the VPC>"}.id]. ` +
    "Give everything that has a public address depends_on the gateway."
  );
}

function dependOn(gateway: Resource): string {
  return `Give each of them depends_on = [${gateway.label}], and apply that before this change.`;
}
