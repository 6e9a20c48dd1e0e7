import { z } from "zod";
import { didYouMean, type Path, type Problem } from "./problems";

const BOOLEANS = new Map(Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }));

const NUMBER = /^\s*-?\d+(\.\d+)?\s*$/;

const HINTS = new Map([
  ["userdata", "Use prepare, start or cloudConfig."],
  ["ami", 'Did you mean "amiId"?'],
  ["image", 'Did you mean "amiId"?'],
  ["size", 'Did you mean "sizeGib"?'],
  ["eip", 'Did you mean "elasticIp"?'],
  [
    "extends",
    "Only a spec file has this key, at its top level and in lower case. In TypeScript, spread the other spec.",
  ],
  ["source", "Use content: { file: path }."],
  ["count", "List the servers by name under servers."],
]);

/**
 * Rewrites a spec as people type it into the shape that the schema wants: `snake_case` keys, quoted numbers, `yes`
 * and `no`, empty values. The schema decides what a scalar is, so a server named `01` or `no` keeps its name.
 * Unknown keys are dropped and reported.
 */
export function tidy(schema: z.core.$ZodType, value: unknown, problems: Problem[], path: Path = []): unknown {
  const wanted = shapeFor(schema, value);
  if (wanted instanceof z.ZodObject && isMap(value)) return tidyObject(wanted, value, problems, path);
  if (wanted instanceof z.ZodRecord && isMap(value)) {
    const empty = wanted.valueType instanceof z.ZodObject ? {} : "";
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(
      entries.map(([key, item]) => [key, tidy(wanted.valueType, item ?? empty, problems, [...path, key])]),
    );
  }
  if (wanted instanceof z.ZodArray && Array.isArray(value)) {
    return value.map((item, index) => tidy(wanted.element, item, problems, [...path, index]));
  }
  return tidyScalar(wanted, value);
}

function tidyObject(schema: z.ZodObject, value: object, problems: Problem[], path: Path): Record<string, unknown> {
  const keys = Object.keys(schema.shape);
  const spellings = new Map(keys.map((key) => [looseKey(key), key]));
  const result: Record<string, unknown> = {};
  let choices = `The keys here are: ${keys.join(", ")}.`;
  for (const [typed, item] of Object.entries(value)) {
    const key = spellings.get(looseKey(typed));
    if (key === undefined) {
      const hint = HINTS.get(looseKey(typed)) ?? didYouMean(typed, keys);
      problems.push({ path: [...path, typed], message: `Unknown key. ${hint ?? choices}` });
      if (!hint) choices = "Remove it.";
    } else if (key in result) {
      problems.push({ path: [...path, typed], message: `This is ${key} a second time. Keep one of them.` });
    } else if (item !== null && item !== undefined) {
      result[key] = tidy(schema.shape[key], item, problems, [...path, key]);
    }
  }
  return result;
}

function tidyScalar(schema: z.core.$ZodType, value: unknown): unknown {
  if (typeof value !== "string") {
    const printable = typeof value === "number" || typeof value === "boolean";
    return schema instanceof z.ZodString && printable ? String(value) : value;
  }
  if (schema instanceof z.ZodBoolean) return BOOLEANS.get(value.toLowerCase()) ?? value;
  const wantsNumber = schema instanceof z.ZodNumber || schema instanceof z.ZodLiteral;
  return wantsNumber && NUMBER.test(value) ? Number(value) : value;
}

/** Looks through defaults, and picks the side of a union that has the value's shape. */
export function shapeFor(schema: z.core.$ZodType, value: unknown): z.core.$ZodType {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return shapeFor(schema.unwrap(), value);
  }
  if (!(schema instanceof z.ZodUnion)) return schema;
  const fits = (option: z.core.$ZodType): boolean =>
    option instanceof z.ZodArray === Array.isArray(value) &&
    (option instanceof z.ZodObject || option instanceof z.ZodRecord) === isMap(value);
  const isNumeric = typeof value === "string" && NUMBER.test(value);
  return schema.options.find((it) => isNumeric && it instanceof z.ZodNumber) ?? schema.options.find(fits) ?? schema;
}

export function looseKey(key: string): string {
  return key.replace(/[_-]/g, "").toLowerCase();
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
