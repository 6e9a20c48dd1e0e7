import { Expression, hcl, isList, isValueMap, sourceOf, type Value, type ValueMap } from "./expression";
import { indent, isOneLine } from "./layout";

// Where their arguments are plain data, these work the result out at once. So a stack, which has no variables, gets
// `ami = "ami-1"` and real maps of tags where a module gets an expression.

export function call(name: string, ...values: Value[]): Expression {
  const sources = values.map(sourceOf);
  const hugs = sources.slice(0, -1).every(isOneLine);
  return new Expression(hugs ? `${name}(${sources.join(", ")})` : `${name}(\n${indent(sources.join(",\n"))},\n)`);
}

/** The value under these keys, which must be there. */
export function at(map: Value, ...keys: string[]): Value {
  return keys.reduce((value, key) => (isValueMap(value) ? (value[key] ?? null) : hcl`${value}[${key}]`), map);
}

/** The value under these keys, passed through `use`, or else the fallback. */
export function lookup(map: Value, keys: readonly string[], fallback: Value, use = (found: Value) => found): Value {
  const [key, ...rest] = keys;
  if (key === undefined) return use(map);
  if (map instanceof Expression) return call("try", use(at(map, ...keys)), fallback);
  const inner = isValueMap(map) && Object.hasOwn(map, key) ? map[key] : undefined;
  return inner === undefined ? fallback : lookup(inner, rest, fallback, use);
}

export function merge(...maps: Value[]): Value {
  if (maps.every(isValueMap)) return Object.assign({}, ...maps) as ValueMap;
  const filled = maps.filter((map) => !isValueMap(map) || Object.keys(map).length > 0);
  return filled.length > 1 ? call("merge", ...filled) : (filled[0] ?? {});
}

export function concat(...lists: Value[]): Value {
  if (lists.every(isList)) return lists.flat();
  const filled = lists.filter((list) => !isList(list) || list.length > 0);
  return filled.length > 1 ? call("concat", ...filled) : (filled[0] ?? []);
}

export function coalesce(first: Value, second: Value): Value {
  return first instanceof Expression ? call("coalesce", first, second) : (first ?? second);
}

export function choose(condition: Value, yes: Value, no: Value): Value {
  if (condition instanceof Expression) return hcl`${condition} ? ${yes} : ${no}`;
  return condition ? yes : no;
}

/** Eight hexadecimal digits that change when the value does. */
export function shortHash(value: Value): Expression {
  return hcl`substr(sha256(jsonencode(${value})), 0, 8)`;
}

/** Whether the map has the key. That is known at plan time even when its values are not. */
export function has(map: Value, key: string): Value {
  return isValueMap(map) ? Object.hasOwn(map, key) : hcl`contains(keys(${map}), ${key})`;
}

/** For `count`. */
export function oneIfHas(map: Value, key: string): Value {
  return choose(has(map, key), 1, 0);
}
