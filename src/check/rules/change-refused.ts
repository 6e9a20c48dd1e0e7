import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { setting, throughInputs } from "../advice";
import { soleReferentOf } from "../analysis/referents";
import { GROW_ONLY, type Size, TUNED_BY, type Tuning, UPGRADE_ONLY, type Version } from "../catalog/limits";
import type { RuleFinding, Rule } from "../finding";

export const changeRefused: Rule = {
  id: "change-refused",
  severity: "error",
  summary: "A change in place goes in a direction that AWS does not allow",
  *check(plan) {
    const updated = (type: string): Resource[] => plan.ofType(type).filter((it) => it.updates);
    for (const size of GROW_ONLY) for (const it of updated(size.type)) yield* shrinks(plan, it, size);
    for (const version of UPGRADE_ONLY) for (const it of updated(version.type)) yield* jumps(plan, it, version);
    for (const tuning of TUNED_BY) {
      for (const it of plan.ofType(tuning.type)) if (it.isWritten) yield* hasOtherFamily(plan, it, tuning);
    }
  },
};

function* shrinks(plan: Plan, resource: Resource, { path, code, unless }: Size): Generator<RuleFinding> {
  const [from = "", to = ""] = [resource.was(path), resource.willBe(path)];
  if (to === "" || !(Number(to) < Number(from)) || (unless && resource.willBe(unless) === "true")) return;
  yield {
    resource,
    message: `Its ${path} goes from ${plan.show(from)} to ${plan.show(to)}, and storage can only grow. AWS refuses with ${code}.`,
    fix: throughInputs(
      plan,
      resource,
      [path],
      `To have less, copy the data to a new and smaller one. Otherwise keep ${path} at ${plan.show(from)} or more.`,
    ),
  };
}

function* jumps(
  plan: Plan,
  resource: Resource,
  { path, code, majorNeeds, isStepwise }: Version,
): Generator<RuleFinding> {
  const [from, to] = [resource.was(path), resource.willBe(path)];
  if (from === undefined || to === undefined || resource.changes("engine")) return;
  const [old, wanted] = [numbersIn(from), numbersIn(to)];
  // A version may be given in part, as 8.0 for any 8.0.x.
  const at = wanted.findIndex((number, index) => index < old.length && number !== old[index]);
  if (at < 0) return;
  const step = (wanted[at] as number) - (old[at] as number);
  const refusal = (why: string, fix: string): RuleFinding => ({
    resource,
    message: `Its ${path} goes from ${plan.show(from)} to ${plan.show(to)}, ${why}. AWS refuses with ${code}.`,
    fix,
  });

  if (isStepwise && Math.abs(step) === 1) return;
  if (isStepwise && step > 0) {
    const next = `Go to ${old[0]}.${(old[1] as number) + 1} first, and on from there.`;
    yield refusal("and skips a minor version", throughInputs(plan, resource, [path], next));
  } else if (step < 0) {
    const keep = `AWS may have upgraded it in a maintenance window. Make ${path} ${plan.show(from)}.`;
    yield refusal("which is older", throughInputs(plan, resource, [path], keep));
  } else if (majorNeeds && at < majorPartsOf(resource) && !mayBeOn(resource, majorNeeds)) {
    const allow = setting(plan, resource, majorNeeds, "true") ?? "upgrade it in AWS first";
    yield refusal(`a new major version, without ${majorNeeds}`, `If that is meant, ${allow}.`);
  }
}

function* hasOtherFamily(plan: Plan, database: Resource, { path, group: type }: Tuning): Generator<RuleFinding> {
  const engine = database.willBe("engine") ?? "";
  const major = numbersIn(database.willBe("engine_version") ?? "").slice(0, majorPartsOf(database));
  if (!/^(aurora-)?(postgres|mysql|mariadb)/.test(engine) || major.length < majorPartsOf(database)) return;
  if (!database.changes("engine_version") && !database.changes(path)) return;
  const group = soleReferentOf(plan, database, path, type);
  const [family, needed] = [group?.willBe("family"), engine + major.join(".")];
  if (family === undefined || `${family}.`.startsWith(`${needed}.`)) return;
  yield {
    resource: database,
    related: [group],
    message:
      `${group} is of the family ${plan.show(family)}, and its version needs ${plan.show(needed)}. ` +
      "AWS refuses with InvalidParameterCombination.",
    fix: throughInputs(
      plan,
      database,
      [path],
      `Add a parameter group of ${plan.show(needed)}, and name it in ${path}.`,
    ),
  };
}

const numbersIn = (version: string): number[] => (version.match(/\d+/g) ?? []).map(Number);

/** MySQL's and MariaDB's major versions are such as 8.0, and the others' such as 16. */
const majorPartsOf = (database: Resource): number => (/mysql|mariadb/.test(database.willBe("engine") ?? "") ? 2 : 1);

const mayBeOn = (resource: Resource, flag: string): boolean =>
  resource.willBe(flag) === "true" ||
  resource.isUnknown(flag) ||
  resource.willBe("blue_green_update.enabled") === "true";
