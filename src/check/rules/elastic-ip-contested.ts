import type { Plan } from "../../terraform/plan/plan";
import { forOwnerOf } from "../advice";
import { conflictsOver } from "../analysis/claims";
import { causeOfCreateFirst } from "../analysis/create-first";
import { doubtOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";

export const elasticIpContested: Rule = {
  id: "elastic-ip-contested",
  severity: "warning",
  summary: "Two associations want one Elastic IP at the same time",
  *check(plan) {
    for (const conflict of conflictsOver(plan, [{ type: "aws_eip_association", paths: ["allocation_id"] }])) {
      const { claimant, holder, value, hidden } = conflict;
      const cause = holder.address === claimant.address ? causeOfCreateFirst(plan, claimant) : undefined;
      const { preface, severity } = doubtOf(hidden);
      yield {
        resource: claimant,
        related: [holder, ...(cause?.related ?? [])],
        severity,
        message:
          `${preface}It associates ${plan.show(value)} while ${cause ? "the old association" : holder} still has it. AWS either ` +
          "refuses with Resource.AlreadyAssociated, or moves the address and voids the other association " +
          `(InvalidAssociationID.NotFound). ${cause?.explanation ?? ""}`,
        fix: cause?.remedy ?? "Keep one association for each address, and bind it to a network interface that stays.",
      };
    }
    yield* movedWhileHeld(plan);
  },
};

function* movedWhileHeld(plan: Plan): Generator<RuleFinding> {
  for (const address of plan.ofType("aws_eip").filter((it) => it.updates && it.changes("instance"))) {
    const instance = plan.withId("aws_instance", address.was("instance"));
    if (!instance?.isReplacedCreateFirst) continue;
    yield {
      resource: address,
      related: [instance],
      severity: "note",
      message:
        `It moves to the new ${instance} while the old one still has it. Some provider versions fail there with ` +
        "Resource.AlreadyAssociated, or need a second apply.",
      fix: forOwnerOf(
        plan,
        address,
        "Bind it with an aws_eip_association, which is removed before the new one is made.",
        (call) =>
          `If the apply fails there, apply again. Or make the address outside ${call}, with an aws_eip_association.`,
      ),
    };
  }
}
