import type { Plan } from "../../terraform/plan/plan";
import { throughInputs } from "../advice";
import { conflictsOver } from "../analysis/claims";
import { DISPUTES } from "../analysis/disputes";
import { droppedBy, familiesIn, type Family } from "../analysis/inline-lists";
import { SETTINGS } from "../catalog/inline-lists";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

export const twoOwners: Rule = {
  id: "two-owners",
  severity: "warning",
  summary: "Two owners set one thing, so every apply undoes the last",
  *check(plan) {
    for (const [type, dispute] of DISPUTES) {
      for (const resource of plan.ofType(type).filter((it) => it.isWritten)) {
        const problem = dispute(plan, resource);
        if (problem) yield { ...problem, resource };
      }
    }
    for (const family of familiesIn(plan)) {
      const problem = removesNow(family) ?? removesNextTime(plan, family);
      if (problem) yield { ...problem, resource: family.parent, fix: oneForm(plan, family) };
    }
    yield* overwrittenSettings(plan);
  },
};

type Story = Omit<RuleFinding, "resource" | "fix">;

function removesNow(family: Family): Story | undefined {
  const { list: inline, children } = family;
  const dropped = droppedBy(family);
  const related = children.filter(
    (it) => !it.creates && inline.inChild(it, "after").some((entry) => dropped.has(entry)),
  );
  if (related.length === 0) return undefined;
  return {
    related,
    message:
      `Its own ${inline.list} list lacks what ${list(related)} added, so the apply succeeds and removes that. ` +
      "The next apply puts it back, and so on.",
  };
}

function removesNextTime(plan: Plan, family: Family): Story | undefined {
  const { list: inline, parent, children, former } = family;
  const arrivals = children.filter((it) => it.creates);
  // A list that has put up with separate entries so far is in ignore_changes.
  const isTolerant = !parent.creates && former.length > 0;
  if (arrivals.length === 0 || isTolerant || !hasOwnList(plan, family)) return undefined;
  const listed = new Set(inline.inParent(parent, "after"));
  const related = arrivals.filter((it) => !inline.inChild(it, "after").some((entry) => listed.has(entry)));
  if (related.length === 0) return undefined;
  return {
    related,
    // The provider's manual has ignore_changes for the other lists, and popular modules for default objects.
    severity: inline.duplicate && !parent.type.startsWith("aws_default_") ? "warning" : "note",
    message:
      `It has its own ${inline.list} list, and gets a further entry from ${list(related)}. Unless ${inline.list} is in ` +
      "ignore_changes, which a plan does not show, the next apply removes that entry.",
  };
}

function hasOwnList(plan: Plan, { list: { list: path }, parent }: Family): boolean {
  const { configuration } = plan;
  if (parent.creates && parent.after(path).length > 0) return true;
  // Whatever comes through a local value may be null, which leaves the list to others.
  const trace = configuration.isSet(parent.block, path) ? configuration.trace(parent.block, path) : undefined;
  return trace !== undefined && !trace.isPartial && (!parent.isWhollyUnknown(path) || trace.sources.length > 0);
}

function oneForm(plan: Plan, { list: { list: path }, parent }: Family): string {
  const advice = `Use one form for all entries: put these in its ${path} too, or leave ${path} unset and make each a resource.`;
  return throughInputs(plan, parent, [path], advice);
}

function* overwrittenSettings(plan: Plan): Generator<RuleFinding> {
  for (const [type, paths] of Object.entries(SETTINGS)) {
    // As a scope, the argument also matches where it names something new.
    const slot = { type, paths: [], scope: paths, isSingle: true };
    for (const { claimant, holder, release } of conflictsOver(plan, [slot])) {
      if (release !== "never") continue;
      yield {
        resource: claimant,
        related: [holder],
        message: `${holder} has the same ${paths[0]}, and AWS keeps one such setting. Each apply overwrites one with the other.`,
        fix: `Merge the two into one ${type}.`,
      };
    }
  }
}
