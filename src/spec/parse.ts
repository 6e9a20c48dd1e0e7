import { type Group, resolveGroup } from "./group";
import { type Locator, type Problem, SpecError } from "./problems";
import { type Rule, RULES } from "./rules";
import { loadScripts } from "./scripts";
import { validate } from "./validate";

/** A spec that has not been checked yet, and where it came from. */
export interface SpecSource {
  readonly value: unknown;
  /** Where the paths of its scripts start. */
  readonly folder: string;
  readonly locate: Locator;
}

/** Turns a spec into a group, or throws a `SpecError` with everything that is wrong with it. */
export function parseSpec(source: SpecSource, furtherRules: readonly Rule[] = []): Group {
  const problems: Problem[] = [];
  const spec = validate(source.value, problems);
  if (!spec) throw new SpecError(problems, source.locate);

  const group = resolveGroup(spec, loadScripts(spec, source.folder, problems));
  // A wrong value was left out of the group, and the rules should not complain of that gap.
  const reported = problems.map(({ path }) => `${path.join("\0")}\0`);
  const isNew = ({ path }: Problem): boolean => !reported.some((known) => known.startsWith(`${path.join("\0")}\0`));
  problems.push(...[...RULES, ...furtherRules].flatMap((rule) => [...rule(group)]).filter(isNew));
  if (problems.length > 0) throw new SpecError(problems, source.locate);
  return group;
}
