import { append } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { dependOn } from "../advice";
import { precedes, write } from "../analysis/order";
import { referentsOf, soleReferentOf } from "../analysis/referents";
import { type Sequence, SEQUENCES } from "../catalog/sequences";
import type { Usage } from "../catalog/usage";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

export const stepsUnordered: Rule = {
  id: "steps-unordered",
  severity: "warning",
  summary: "Two steps run side by side, and one fails if the other has not finished",
  *check(plan) {
    for (const sequence of SEQUENCES) yield* racesIn(plan, sequence);
  },
};

function* racesIn(plan: Plan, sequence: Sequence): Generator<RuleFinding> {
  const { via, when, isMutual } = sequence;
  const isFirst = (it: Resource): boolean => it.creates && (!when || it.willBe(when[0]) === when[1]);
  const isSecond = (it: Resource, path: string): boolean => it.creates || (it.updates && it.changes(path));
  const seconds = stepsByObject(plan, sequence.second, via, isSecond);
  if (seconds.size === 0) return;
  const firsts = stepsByObject(plan, sequence.first, via, isFirst);

  const told = new Set<Resource>();
  for (const [object, steps] of seconds) {
    for (const second of steps.filter((it) => !told.has(it))) {
      const all = firsts.get(object) ?? [];
      const isOrdered = (first: Resource): boolean =>
        precedes(plan, write(first), write(second)) || (!!isMutual && precedes(plan, write(second), write(first)));
      const racing = all.filter((it) => !isOrdered(it));
      const [first] = racing;
      if (!first || (sequence.isAnyEnough && racing.length < all.length)) continue;
      told.add(second);
      const isHidden = hidesDependencies(plan, second) || (!!isMutual && hidesDependencies(plan, first));
      yield {
        resource: second,
        related: racing,
        severity: isHidden || sequence.isRetried ? "note" : "warning",
        message:
          `Nothing that the plan shows makes it wait for ${list(racing)}, so they race. That may go well. If it does ` +
          `not, ${sequence.outcome}.${isHidden ? " A local value, which a plan omits, may order them." : ""}`,
        fix: dependOn(plan, second, first),
      };
    }
  }
}

/** By the third object, or by its id where the plan does not hold it. */
function stepsByObject(
  plan: Plan,
  usage: Usage,
  via: string,
  isStep: (it: Resource, path: string) => boolean,
): Map<Resource | string, Resource[]> {
  const steps = new Map<Resource | string, Resource[]>();
  for (const [type, paths] of Object.entries(usage)) {
    for (const step of plan.ofType(type)) {
      for (const path of paths.filter((it) => isStep(step, it))) {
        const found = step.isUnknown(path)
          ? [soleReferentOf(plan, step, path, via)]
          : referentsOf(plan, step, path, via);
        for (const object of found.length > 0 ? found : step.after(path)) if (object) append(steps, object, step);
      }
    }
  }
  return steps;
}

function hidesDependencies({ configuration }: Plan, resource: Resource): boolean {
  return configuration
    .argumentsOf(resource.block)
    .some((path) => resource.isUnknown(path) && configuration.trace(resource.block, path)?.isPartial);
}
