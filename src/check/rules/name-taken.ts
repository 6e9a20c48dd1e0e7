import { indexBy } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import { canMove, forOwnerOf, freshName, movedBlock, setting, throughInputs } from "../advice";
import { type Conflict, conflictsOver, sharePlace } from "../analysis/claims";
import { describeConflicts, type Wording } from "../analysis/conflicts";
import { droppedBy, familiesIn } from "../analysis/inline-lists";
import { type Name, NAMES, recoveryDaysOf } from "../catalog/names";
import type { RuleFinding, Rule } from "../finding";

const POOLS = [...indexBy(NAMES, ({ pool }) => [pool]).values()];

export const nameTaken: Rule = {
  id: "name-taken",
  severity: "error",
  summary: "A new object asks for a unique name or key that is still taken",
  *check(plan) {
    for (const pool of POOLS) yield* describeConflicts(plan, conflictsOver(plan, pool), (it) => wordsFor(plan, it));
    yield* heldInline(plan);
    yield* heldByDeletedSecrets(plan);
  },
};

function wordsFor(plan: Plan, { slot: name, claimant }: Conflict<Name>): Wording {
  const [path = ""] = name.paths;
  const fresh = freshName(plan, claimant) ?? `a ${name.prefix}`;
  const instead = forOwnerOf(plan, claimant, `Use ${fresh}, so that each generation has its own.`, () =>
    throughInputs(plan, claimant, [path, name.prefix ?? path], `Give it a new ${path} with this change.`),
  );
  return {
    thing: name.thing ?? `the ${path}`,
    outcome: `AWS refuses with ${name.code}.`,
    instead: name.prefix && instead,
  };
}

/** Taking an entry out of an inline list, along with the list, leaves it in AWS. */
function* heldInline(plan: Plan): Generator<RuleFinding> {
  for (const family of familiesIn(plan)) {
    const { list, parent, children, former } = family;
    const arrivals = children.filter((it) => it.creates);
    if (!list.duplicate || arrivals.length === 0) continue;
    const held = new Set(list.inParent(parent, parent.creates ? "after" : "before"));
    for (const entry of droppedBy(family)) held.delete(entry);
    if (!parent.creates) for (const entry of former.flatMap((it) => list.inChild(it, "before"))) held.delete(entry);

    for (const resource of arrivals.filter((it) => list.inChild(it, "after").some((entry) => held.has(entry)))) {
      yield {
        resource,
        related: [parent],
        message: `${parent} already has this entry in its ${list.list}, and keeps it. AWS refuses with ${list.duplicate}.`,
        fix: parent.creates
          ? "Write the entry in one of the two places."
          : "If the entry should become this resource, import it with an import block. Otherwise leave this one out.",
      };
    }
  }
}

function* heldByDeletedSecrets(plan: Plan): Generator<RuleFinding> {
  const secrets = plan.ofType("aws_secretsmanager_secret");
  const arrivals = indexBy(secrets, (it) => (it.creates ? it.after("name") : []));
  for (const old of secrets.filter((it) => recoveryDaysOf(it) > 0)) {
    const resource = arrivals.get(old.was("name") ?? "")?.find((it) => sharePlace(plan, it, old));
    if (!resource) continue;
    const noWindow = setting(plan, resource, "recovery_window_in_days", "0");
    yield {
      resource,
      related: old === resource ? [] : [old],
      message:
        `The old secret keeps its name for the ${recoveryDaysOf(old)} days in which it can be restored, so AWS ` +
        "refuses the new one with InvalidRequestException. By then the old one cannot be read.",
      fix: canMove(old, resource)
        ? `Give it a new name. If it is the same secret, add this to the root module:${movedBlock(old, resource)}`
        : `Give it a new name with this change${noWindow && old === resource ? `, or ${noWindow} and apply that alone first` : ""}.`,
    };
  }
}
