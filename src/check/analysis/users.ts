// Things that AWS refuses to delete while they are in use, and whether their users let go in time.
import { indexBy, once } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { movedBlock } from "../advice";
import type { Usage } from "../catalog/usage";
import { USED } from "../catalog/used";
import type { RuleFinding } from "../finding";
import { list } from "../wording";
import { sharePlace } from "./claims";
import { createsFirst, looksCreateFirst } from "./create-first";
import { destroy, precedes, write } from "./order";

export interface Use {
  readonly user: Resource;
  /**
   * When the user lets go, seen from the delete. The provider retries these deletes for minutes, so a user that lets
   * go at the same time is no obstacle. "unsure" is "later" unless the deleted object is create-first.
   */
  readonly release: "never" | "later" | "unsure";
}

/** The uses of `id` that stand in the way of destroying `target`. */
export function usesInTheWay(plan: Plan, target: Resource, id: string | undefined, usage: Usage): Use[] {
  if (id === undefined) return [];
  const uses: Use[] = [];
  // A name can pass to the replacement, and be used again in another region.
  const isName = !/^(arn:|[a-z]+-[0-9a-f]{8,})/.test(id);
  for (const [type, paths] of Object.entries(usage)) {
    if (plan.ofType(type).length === 0) continue;
    for (const user of new Set(paths.flatMap((path) => plan.where(type, path, id)))) {
      if (user === target || (isName && !sharePlace(plan, user, target))) continue;
      if (isName && target.isReplaced && user.creates) {
        if (user.destroys) uses.push(...useBy(plan, target, user, false));
        continue;
      }
      // Where a computed attribute mirrors an argument, it keeps the old id until the apply.
      const dropsIt = paths.some((path) => user.before(path).includes(id) && !user.after(path).includes(id));
      uses.push(...useBy(plan, target, user, !dropsIt));
    }
  }
  return uses;
}

/** Empty if `user` lets go in time. */
export function useBy(plan: Plan, target: Resource, user: Resource, keeps: boolean): Use[] {
  if (keeps || !(user.destroys || user.updates)) return [{ user, release: "never" }];
  const step = user.destroys ? destroy(user) : write(user);
  if (precedes(plan, step, destroy(target)) || !precedes(plan, destroy(target), step)) return [];
  return [{ user, release: isSurelyDestroyFirst(plan, target) ? "later" : "unsure" }];
}

// What cannot exist twice, for its fixed name or its range, is create-first only if a dependent makes it so.
function isSurelyDestroyFirst(plan: Plan, target: Resource): boolean {
  if (createsFirst(plan, target) === false) return true;
  return !USED[target.type]?.isUsuallyCreateFirst && !looksCreateFirst(plan, target);
}

export interface Wording {
  /** What AWS answers, and for how long the provider tries. */
  readonly outcome: string;
  /** How to make the users move before a replaced object is deleted. */
  readonly reorder: string;
  /** How to move the users that this plan leaves, where the usual advice does not fit. */
  readonly dislodge?: string;
}

export function* describeUses(
  plan: Plan,
  target: Resource,
  uses: readonly Use[],
  words: Wording,
): Generator<RuleFinding> {
  const usersThat = (release: Use["release"]): Resource[] =>
    uses.filter((use) => use.release === release).map(({ user }) => user);
  const [never, later, unsure] = [usersThat("never"), usersThat("later"), usersThat("unsure")];
  const inTwoApplies = "Use two applies: first move its users off it, then remove it.";

  if (never.length > 0) {
    yield {
      resource: target,
      related: [...never, ...later],
      message: `It is deleted, but this plan leaves it in use by ${list(never)}. ${words.outcome}`,
      fix:
        words.dislodge ??
        `Change or remove ${list(never)} first. A user that the plan does not move usually has the id written out, ` +
          "or the argument in ignore_changes.",
    };
  } else if (later.length > 0) {
    const assumption =
      createsFirst(plan, target) === undefined
        ? " Nothing suggests that it was create-first, which would reverse the order; --state settles that."
        : "";
    yield {
      resource: target,
      related: later,
      message: `It is deleted first, and only then does Terraform change ${list(later)}, where it is still in use. ${words.outcome}${assumption}`,
      fix: target.isReplaced ? words.reorder : inTwoApplies + orRename(plan, target),
    };
  } else if (unsure.length > 0) {
    yield {
      resource: target,
      related: unsure,
      severity: "note",
      message:
        `It is removed while in use by ${list(unsure)}. That works if it was applied with create_before_destroy, ` +
        `which a plan does not show. If not, it is deleted before its users change. ${words.outcome}`,
      fix: `Pass --state to decide. ${inTwoApplies}`,
    };
  }
}

function orRename(plan: Plan, target: Resource): string {
  const [arrival, another] = arrivalsOf(plan).get(target.type) ?? [];
  if (!arrival || target.isDeposed) return "";
  if (another) return " If it was only renamed, add a moved block.";
  // A move would end in a replacement, and so in the same delete.
  const differs = (path: string): boolean => ![undefined, target.was(path)].includes(arrival.willBe(path));
  if (["name", "vpc_id", "cidr_block"].some(differs)) return "";
  return ` If it was only renamed, add this to the root module:${movedBlock(target, arrival)}`;
}

const arrivalsOf = once((plan: Plan) => indexBy(plan.resources, (it) => (it.creates && !it.destroys ? [it.type] : [])));
