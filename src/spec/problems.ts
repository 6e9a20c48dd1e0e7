import { closest, distance } from "fastest-levenshtein";
import { UserError } from "../errors";

export type Path = readonly (string | number)[];

/** One thing wrong with a spec. The message names the cause and the fix. */
export interface Problem {
  readonly path: Path;
  readonly message: string;
}

/** Says where a key is, as `file:line:column` or as the path of a construct. */
export type Locator = (path: Path) => string;

const SCREENFUL = 20;

/** The first lines, and how many there are besides. */
export function screenfulOf(lines: readonly string[], total = lines.length): string {
  const rest = total - SCREENFUL;
  return [...lines.slice(0, SCREENFUL), ...(rest > 0 ? [`And ${rest} more.`] : [])].join("\n");
}

export class SpecError extends UserError {
  override readonly name = "SpecError";

  constructor(
    readonly problems: readonly Problem[],
    locate: Locator,
  ) {
    const lines = problems
      .slice(0, SCREENFUL)
      .map(({ path, message }) => [locate(path), keyOf(path), message].filter(Boolean).join(": "));
    super(screenfulOf(lines.sort(new Intl.Collator("en", { numeric: true }).compare), problems.length));
  }
}

function keyOf(path: Path): string {
  const steps = path.map((step) =>
    typeof step === "string" && /^[\w-]{1,60}$/.test(step) ? `.${step}` : `[${show(step)}]`,
  );
  return steps.join("").replace(/^\./, "");
}

/** A value as a message quotes it: short, and with no control character that a terminal would obey. */
export function show(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (typeof value === "object" && value !== null) return "a map";
  if (typeof value !== "string") return String(value);
  const quoted = JSON.stringify(value.length > 60 ? `${value.slice(0, 57)}...` : value);
  return quoted.replace(/\p{C}/gu, "?").replaceAll("\u00a0", "<no-break space>");
}

export function didYouMean(name: string, choices: readonly string[]): string | undefined {
  const guess = choices.length > 0 ? closest(name, choices) : undefined;
  const close =
    guess !== undefined && distance(name.toLowerCase(), guess.toLowerCase()) <= Math.max(2, name.length / 3);
  return close ? `Did you mean "${guess}"?` : undefined;
}

/** The problem with a reference to something that the spec does not define, if there is one. */
export function unknownName(path: Path, kind: string, name: string | undefined, known: readonly string[]): Problem[] {
  if (name === undefined || known.includes(name)) return [];
  const some = known.slice(0, SCREENFUL).join(", ") + (known.length > SCREENFUL ? ", …" : "");
  const choices = known.length > 0 ? `Use one of: ${some}.` : `Define the ${kind} first, or remove this.`;
  return [{ path, message: `There is no ${kind} ${show(name)}. ${didYouMean(name, known) ?? choices}` }];
}
