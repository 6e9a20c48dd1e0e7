import { isToken } from "../tokens";
import { align, indent, isOneLine } from "./layout";
import { escape, quote } from "./quote";

/** HCL source that Terraform evaluates. Everything else in a `Value` is data, and is quoted on its way out. */
export class Expression {
  constructor(readonly source: string) {}
}

export type Value = string | number | boolean | null | Expression | readonly Value[] | ValueMap;
export interface ValueMap {
  readonly [key: string]: Value | undefined;
}

const INLINE_LIST = 80;
const INLINE_MAP = 60;

export function isList(value: Value | undefined): value is readonly Value[] {
  return Array.isArray(value);
}

export function isValueMap(value: Value | undefined): value is ValueMap {
  return typeof value === "object" && value !== null && !isList(value) && !(value instanceof Expression);
}

export function entriesOf(map: ValueMap): [string, Value][] {
  return Object.entries(map).filter((entry): entry is [string, Value] => entry[1] !== undefined);
}

export function sourceOf(value: Value): string {
  if (value instanceof Expression) return value.source;
  if (isList(value)) return listSource(value.map(sourceOf));
  if (isValueMap(value)) return mapSource(value);
  return typeof value === "string" || isToken(value) ? quote(String(value)) : String(value);
}

function listSource(items: readonly string[]): string {
  const inline = items.join(", ");
  if (isOneLine(inline) && (items.length === 1 || inline.length <= INLINE_LIST)) return `[${inline}]`;
  return `[\n${indent(items.join(",\n"))},\n]`;
}

function mapSource(map: ValueMap): string {
  const entries = entriesOf(map).map(([key, value]) => ({ key: keySource(key), value: sourceOf(value) }));
  if (entries.length === 0) return "{}";
  const inline = entries.map(({ key, value }) => `${key} = ${value}`).join(", ");
  const fits = isOneLine(inline) && entries.length === 1 && inline.length <= INLINE_MAP;
  return fits ? `{ ${inline} }` : `{\n${indent(align(entries))}\n}`;
}

function keySource(key: string): string {
  return /^(?!(for|null|true|false)$)[A-Za-z_]\w*$/.test(key) ? key : quote(key);
}

/** HCL source with values in it: hcl`length(${list}) > 0`. */
export function hcl(source: TemplateStringsArray, ...values: Value[]): Expression {
  let result = source[0] ?? "";
  for (const [index, value] of values.entries()) {
    const margin = /^ */.exec(result.slice(result.lastIndexOf("\n") + 1))?.[0] ?? "";
    result += sourceOf(value).replaceAll("\n", `\n${margin}`) + (source[index + 1] ?? "");
  }
  return new Expression(result);
}

/** A string with values in it: text`${name}-a`. It stays plain text unless one of them is an expression. */
export function text(literals: TemplateStringsArray, ...values: Text[]): Text {
  return joinText(
    literals.flatMap((literal, index) => [literal, values[index] ?? ""]),
    "",
  );
}

export type Text = string | number | Expression;

class Template extends Expression {
  constructor(readonly parts: readonly (string | Expression)[]) {
    const written = parts.map((part, index) =>
      typeof part === "string" ? escape(part, index < parts.length - 1) : `\${${part.source}}`,
    );
    super(`"${written.join("")}"`);
  }
}

export function joinText(items: readonly Text[], separator: string): Text {
  const parts: (string | Expression)[] = [];
  const append = (part: Text): void => {
    const last = parts.at(-1);
    if (part instanceof Template) part.parts.forEach(append);
    else if (part instanceof Expression) parts.push(part);
    else if (typeof last === "string") parts[parts.length - 1] = last + String(part);
    else if (part !== "") parts.push(String(part));
  };
  items.flatMap((item, index) => (index > 0 ? [separator, item] : [item])).forEach(append);
  return parts.length > 1 ? new Template(parts) : (parts[0] ?? "");
}
