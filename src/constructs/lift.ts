import { Fn, Token } from "cdktf";
import { entriesOf, hcl, isList, isValueMap, type Value } from "../hcl";
import { isTokenList, isTokenMap } from "../tokens";

/** Turns the lists and maps that are CDKTF tokens as a whole into expressions, so that nothing looks inside them. */
export function lift(value: Value): Value {
  if (isList(value)) return isTokenList(value) ? hcl`${Token.asString(Fn.tolist(value))}` : value.map(lift);
  if (!isValueMap(value)) return value;
  if (isTokenMap(value)) return hcl`${Token.asString(Fn.tomap(value))}`;
  return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, lift(item)]));
}
