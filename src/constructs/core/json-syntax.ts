import { Fn, type IResolveContext, Lazy, Token } from "cdktf";
import { entriesOf, escape, hcl, isList, isValueMap, sourceOf, type Value } from "../../hcl";
import { isTokenList, isTokenMap, STRING_TOKEN } from "../../tokens";

// Between HCL values and what CDKTF takes: Terraform's JSON syntax, with tokens in it.

/** Turns the lists and maps that are CDKTF tokens as a whole into expressions, so that nothing looks inside them. */
export function lift(value: Value): Value {
  if (isList(value)) return isTokenList(value) ? hcl`${Token.asString(Fn.tolist(value))}` : value.map(lift);
  if (!isValueMap(value)) return value;
  if (isTokenMap(value)) return hcl`${Token.asString(Fn.tomap(value))}`;
  return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, lift(item)]));
}

/** A value in Terraform's JSON syntax, where every string is a template. */
export function encode(value: Value): unknown {
  if (value === null) return undefined;
  if (isList(value)) return value.map(encode);
  if (isValueMap(value) && !Object.keys(value).some(needsQuoting)) {
    return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, encode(item)]));
  }
  return typeof value === "object" || needsQuoting(value) ? interpolation(sourceOf(value)) : value;
}

function needsQuoting(value: unknown): boolean {
  return (
    typeof value === "string" && value.split(STRING_TOKEN).some((part, index) => index % 2 === 0 && /[$%]/.test(part))
  );
}

// CDKTF guesses from the braces before a token whether it stands in a string. Here it always does, so each is
// resolved on its own.
function interpolation(source: string): string {
  const parts = `\${${source}}`.split(STRING_TOKEN);
  if (parts.length === 1) return parts.join("");
  const produce = (context: IResolveContext): string =>
    parts.map((part, index) => (index % 2 ? inString(String(context.resolve(part))) : part)).join("");
  return Lazy.stringValue({ produce });
}

/** A lazy token may turn out to be plain text. */
function inString(resolved: string): string {
  return resolved.includes("${") ? resolved : escape(resolved, true);
}
