import { loadFiles } from "./files";
import { type Group, resolveGroup } from "./group";
import { notesOn } from "./notes";
import { type Locator, type Path, type Problem, SpecError } from "./problems";
import { readerOf } from "./reader";
import { type SpecRule, RULES } from "./rules";
import { sizeProblems } from "./rules/sizes";
import type { FullSpec } from "./schema";
import { loadScripts } from "./scripts";
import { validate } from "./validate";

type Network = NonNullable<FullSpec["network"]>;

/** A spec that has not been checked yet, and where it came from. */
export interface SpecSource {
  readonly value: unknown;
  /** Where the paths of its scripts start. */
  readonly folder: string;
  /** The same for one key, in a spec that is made of several files. */
  readonly folderOf?: (path: Path) => string;
  readonly locate: Locator;
}

/** Turns a spec into a group, or throws a `SpecError` with everything that is wrong with it. */
export function parseSpec(source: SpecSource, furtherRules: readonly SpecRule[] = []): Group {
  const problems: Problem[] = [];
  const spec = validate(source.value, problems);
  const tooLarge = spec ? sizeProblems(spec) : [];
  if (!spec || tooLarge.length > 0) throw new SpecError([...tooLarge, ...problems], source.locate);

  const read = readerOf(source.folderOf ?? (() => source.folder), problems);
  const group = resolveGroup(spec, { scripts: loadScripts(spec, read), files: loadFiles(spec, read) });
  // A wrong value was left out of the group, and the rules should not complain of that gap.
  const reported = new Set(problems.flatMap(({ path }) => path.map((_, at) => path.slice(0, at + 1).join("\0"))));
  const isNew = ({ path }: Problem): boolean => !reported.has(path.join("\0"));
  const check = (it: Group): Problem[] => [...RULES, ...furtherRules].flatMap((rule) => [...rule(it)]).filter(isNew);
  // Nor should they judge by the default mode if the spec meant to name one: only what is wrong in both counts then.
  const other = isNew({ path: ["mode"], message: "" })
    ? undefined
    : new Set(check(resolveGroup({ ...spec, mode: "instance" }, group)).map(({ message }) => message));
  const all = [...problems, ...check(group).filter(({ message }) => other?.has(message) ?? true)];
  if (all.length > 0) throw new SpecError(all, source.locate);
  return { ...group, notes: notesOn(group, source.value) };
}

/** Checks a network that stands by itself, by the rules for the network of a group. */
export function parseNetwork(network: Network, locate: Locator): Network {
  const [subnet] = Object.keys(network.subnets ?? {});
  const value = { name: "network", instanceType: "t3.micro", servers: { any: { subnet } }, network };
  return parseSpec({ value, folder: ".", locate }).spec.network ?? network;
}
