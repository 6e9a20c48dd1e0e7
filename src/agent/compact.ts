// With every feature on, the agent of autoscaling mode would take more than the 10 KB of user data that it is allowed.
// Short names save about a tenth after gzip. The names that people read are in templates/agent.

/** Variables that mean something to bash or to other programs. */
const RESERVED = /^((AWS_|BERTH_|BASH|LC_|EPOCH).*|IFS|REPLY|PATH|HOME|SECONDS|RANDOM)$/;
const WORD = /\w+/g;
const ASSIGNED = /(?<=^|[ (]|\$\{)\w+(?=(\[[^=\n]*\])?[+:]?=)/;
const DECLARED = /\b(?=\w)(?<=\b(declare|local|read|printf -v)( [-\w]+(=\S*)?)* |\bfor |\bexec \{)\w+/;
const SET = new RegExp(`${ASSIGNED.source}|${DECLARED.source}`, "gm");
const READ = /\b(?=\w)(?<=\$\{?[!#]?|\(\([^()\n]*)\w+/g;
const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const SHORT_NAMES = [...LETTERS, ...LETTERS.flatMap((first) => LETTERS.map((last) => first + last.toLowerCase()))];

/**
 * Shortens the names of an agent's functions and variables, and joins its continued lines.
 * A name stays as it is if it might also be a word of a message or an argument of a command.
 *
 * @param script The agent, without comments and indentation. It must not put a name together at run time.
 * @param settings The names of the variables that are set outside the script.
 */
export function compactAgent(script: string, settings: readonly string[]): string {
  const uses = tally(script.match(WORD));
  const shorten = (names: string[]): [string, string][] =>
    names
      .sort((a, b) => (uses.get(b) ?? 0) - (uses.get(a) ?? 0))
      .map((name, index) => [name, SHORT_NAMES[index] ?? name]);

  const functions = script.match(/^\w+_\w+(?=\(\))/gm) ?? [];
  const variables = ownVariables(script, uses).filter((name) => !RESERVED.test(name) && !settings.includes(name));
  // bash keeps functions and variables apart, so each kind gets the shortest names.
  const names = new Map([...shorten([...functions]), ...shorten(variables)]);
  return script.replace(WORD, (word) => names.get(word) ?? word).replace(/\\\n|(?<=&&|\|\|)\n/g, "");
}

/** The names that the script both sets and reads as variables, and uses in no other way. */
function ownVariables(script: string, uses: ReadonlyMap<string, number>): string[] {
  const set = new Set(script.match(SET));
  const read = new Set(script.match(READ));
  const asVariable = tally(script.match(new RegExp(`${SET.source}|${READ.source}`, "gm")));
  return [...uses.keys()].filter(
    (name) =>
      /^([A-Z][A-Z_]{2,}|[a-z]\w{2,})$/.test(name) &&
      set.has(name) &&
      read.has(name) &&
      (/^[A-Z]+_/.test(name) || asVariable.get(name) === uses.get(name)),
  );
}

function tally(words: readonly string[] | null): Map<string, number> {
  const counts = new Map<string, number>();
  for (const word of words ?? []) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}
