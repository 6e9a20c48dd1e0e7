import type { z } from "zod";
import { didYouMean, type Path, type Problem, show } from "./problems";
import { type FullSpec, specSchema } from "./schema";
import { isMap, tidy } from "./tidy";

const KINDS: Partial<Record<string, string>> = {
  string: "text",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a map of keys",
  record: "a map from name to value",
};

// They stand in for required keys that are missing or wrong, so that the rest can still be checked.
const STAND_INS = { name: "group", instanceType: "unknown.type" };
const MAX_NESTING = 6;

/**
 * Checks each value by itself, and adds what is wrong to `problems`. It returns the spec without the wrong values, if
 * enough is left, so that the rules between keys can report in the same run.
 */
export function validate(input: unknown, problems: Problem[]): FullSpec | undefined {
  const spec = tidy(specSchema, input, problems);
  let result = specSchema.safeParse(spec, { reportInput: true });
  for (const problem of result.error?.issues.flatMap((issue) => explain(issue)) ?? []) problems.push(problem);

  for (let round = 0; result.error && isMap(spec) && round < MAX_NESTING; round++) {
    const wrong = result.error.issues.flatMap((issue) => explain(issue));
    for (const { path } of wrong.reverse()) remove(spec, path);
    result = specSchema.safeParse({ ...STAND_INS, ...spec }, { reportInput: true });
  }
  return result.data;
}

function explain(issue: z.core.$ZodIssue, parent: Path = []): Problem[] {
  const path = [...parent, ...(issue.path as Path)];
  const problem = (message: string): Problem[] => [{ path, message }];
  if (issue.input === undefined) return problem("This key is required. Add it, with a value.");
  const found = `Found ${show(issue.input)}.`;

  switch (issue.code) {
    case "invalid_union": {
      if (issue.message.startsWith("Use ")) return problem(`${found} ${issue.message}`);
      const isWrongKind = (inner: z.core.$ZodIssue): boolean =>
        inner.code === "invalid_type" && inner.path.length === 0;
      const meant = issue.errors.find((issues) => !issues.some(isWrongKind));
      if (meant) return meant.flatMap((inner) => explain(inner, path));
      const kinds = issue.errors
        .flat()
        .flatMap((inner) => (inner.code === "invalid_type" ? [KINDS[inner.expected]] : []));
      return problem(`${found} Use ${kinds.join(" or ")}.`);
    }
    case "invalid_type":
      return problem(`${found} Use ${KINDS[issue.expected] ?? "a whole number"}.`);
    case "invalid_key":
      return problem(`This name cannot be used. ${issue.issues[0]?.message ?? ""}`);
    case "invalid_value": {
      if (path.join() === "version") return problem(`${found} This Berth reads version 1. Upgrade cdktf-berth.`);
      const choices = issue.values.map(String);
      const guess = typeof issue.input === "string" ? didYouMean(issue.input, choices) : undefined;
      return problem(`${found} ${guess ?? `Use one of: ${choices.join(", ")}.`}`);
    }
    default:
      return problem(`${found} ${issue.message}`);
  }
}

/** Removes the value at a path, or, where that is already missing, the part that needs it. */
function remove(value: unknown, [step, ...rest]: Path): boolean {
  if (step === undefined || typeof value !== "object" || value === null || !Object.hasOwn(value, step)) return false;
  if (remove(Reflect.get(value, step), rest)) return true;
  if (Array.isArray(value)) value.splice(Number(step), 1);
  else Reflect.deleteProperty(value, step);
  return true;
}
