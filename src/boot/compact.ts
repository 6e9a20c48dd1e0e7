// With every feature on, the agent of autoscaling mode would take more than the 10 KB of user data that it is allowed.
// Short names save about 900 bytes after gzip. The names that people read are in templates/agent.

/** Variables that mean something to bash or to other programs. */
const RESERVED =
  /^(AWS_.*|BERTH_.*|BASH.*|LC_.*|IFS|REPLY|PATH|HOME|SECONDS|EPOCH.*|RANDOM|LINENO|FUNCNAME|PIPESTATUS)$/;
const WORD = /\w+/g;
const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const SHORT_NAMES = [...LETTERS, ...LETTERS.flatMap((first) => LETTERS.map((last) => first + last.toLowerCase()))];

/**
 * Shortens the names of an agent's functions and variables, and joins its continued lines.
 *
 * @param script The agent, without comments and indentation. It must not put a name together at run time.
 * @param settings The names of the variables that are set outside the script.
 */
export function compactAgent(script: string, settings: readonly string[]): string {
  const words: string[] = script.match(WORD) ?? [];
  const uses = (name: string): number => words.filter((word) => word === name).length;
  const shorten = (names: string[]): [string, string][] =>
    names.sort((a, b) => uses(b) - uses(a)).map((name, index) => [name, SHORT_NAMES[index] ?? name]);

  // A function whose name is a plain word keeps it, since the word may also be part of a message.
  const functions = matches(script, /^\w+_\w+(?=\(\))/gm);
  const variables = matches(script, /(?<=\$\{?[!#]?)[A-Z][A-Z_]{2,}\b|\b[A-Z][A-Z_]{2,}(?=\+?=|\[)/g).filter(
    (name) =>
      !RESERVED.test(name) && !settings.includes(name) && isSetByAgent(script, name) && !isAlsoText(script, name),
  );
  // bash keeps functions and variables apart, so each kind gets the shortest names.
  const names = new Map([...shorten(functions), ...shorten(variables)]);
  return script.replace(WORD, (word) => names.get(word) ?? word).replace(/\\\n|(?<=&&|\|\|)\n/g, "");
}

function matches(script: string, pattern: RegExp): string[] {
  return [...new Set(script.match(pattern))];
}

function isSetByAgent(script: string, name: string): boolean {
  return new RegExp(`\\b${name}(\\[.*\\])?[+:]?=|\\b(declare|read|printf -v|exec) .*(?<!\\$\\{?)\\b${name}\\b`).test(
    script,
  );
}

/** Whether a plain word such as DEVICE is used anywhere in a way that does not mark it as a variable. */
function isAlsoText(script: string, name: string): boolean {
  if (name.includes("_")) return false;
  const marked = String.raw`\$\{?[!#]?${name}\b|\b${name}(\+?=|\[)|\b(declare|read|printf -v|exec) [^'"\n|&;]*|\(\([^\n]*?\)\)`;
  return new RegExp(`\\b${name}\\b`).test(script.replace(new RegExp(marked, "g"), " "));
}
