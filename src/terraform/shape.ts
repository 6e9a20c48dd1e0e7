// Checks JSON where it lies. A schema library would copy a plan of hundreds of megabytes.
import { isRecord } from "../collections";

/** Returns the path to the first part that does not fit, or undefined. */
export type Shape = (value: unknown) => string | undefined;

export const text: Shape = (value) => (typeof value === "string" ? undefined : "");

export function optional(shape: Shape): Shape {
  return (value) => (value === undefined || value === null ? undefined : shape(value));
}

export function listOf(item: Shape): Shape {
  return (value) => {
    if (!Array.isArray(value)) return "";
    const index = value.findIndex((it) => item(it) !== undefined);
    return index < 0 ? undefined : `[${index}]${item(value[index])}`;
  };
}

/** An object whose keys are free. */
export function mapOf(item: Shape): Shape {
  const items = listOf(item);
  return (value) => (isRecord(value) ? items(Object.values(value)) : "");
}

/** An object that may have other fields too. */
export function object(fields: Readonly<Record<string, Shape>>): Shape {
  const entries = Object.entries(fields);
  return (value) => {
    if (!isRecord(value)) return "";
    for (const [name, shape] of entries) {
      const fault = shape(value[name]);
      if (fault !== undefined) return `.${name}${fault}`;
    }
    return undefined;
  };
}
