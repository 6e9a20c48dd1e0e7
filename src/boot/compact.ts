// With every feature on, the agent of autoscaling mode would take more than the 10 KB of user data that it is allowed.
// Short names save about a tenth after gzip. The names that people read are in templates/agent.

/** Variables that mean something to bash or to other programs. */
const RESERVED = /^((AWS_|BERTH_|BASH|LC_|EPOCH).*|IFS|REPLY|PATH|HOME|SECONDS|RANDOM)$/;
const WORD = /\w+/g;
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
  const uses = new Map<string, number>();
  for (const word of script.match(WORD) ?? []) uses.set(word, (uses.get(word) ?? 0) + 1);
  const shorten = (names: string[]): [string, string][] =>
    names
      .sort((a, b) => (uses.get(b) ?? 0) - (uses.get(a) ?? 0))
      .map((name, index) => [name, SHORT_NAMES[index] ?? name]);

  const functions = script.match(/^\w+_\w+(?=\(\))/gm) ?? [];
  const variables = [...uses.keys()].filter(
    (name) => !RESERVED.test(name) && !settings.includes(name) && isOwnVariable(script, name),
  );
  // bash keeps functions and variables apart, so each kind gets the shortest names.
  const names = new Map([...shorten([...functions]), ...shorten(variables)]);
  return script.replace(WORD, (word) => names.get(word) ?? word).replace(/\\\n|(?<=&&|\|\|)\n/g, "");
}

/** Whether the script both sets and reads a variable of this name, and uses the word in no other way. */
function isOwnVariable(script: string, name: string): boolean {
  if (!/^([A-Z][A-Z_]{2,}|[a-z]\w{2,})$/.test(name)) return false;
  const assigned = String.raw`(?<=^|[ (]|\$\{)${name}(?=(\[[^=\n]*\])?[+:]?=)`;
  const declared = String.raw`(?<=\b(declare|local|read|printf -v)( [-\w]+(=\S*)?)* |\bfor |\bexec \{)${name}\b`;
  const read = String.raw`(?<=\$\{?[!#]?|\(\([^()\n]*)\b${name}\b`;
  const has = (pattern: string): boolean => new RegExp(pattern, "m").test(script);
  if (!has(`${assigned}|${declared}`) || !has(read)) return false;
  if (/^[A-Z]+_/.test(name)) return true;
  return !new RegExp(`\\b${name}\\b`).test(script.replace(new RegExp(`${assigned}|${declared}|${read}`, "gm"), ""));
}
