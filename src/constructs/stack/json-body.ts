import { Tokenization } from "cdktf";
import { isRecord } from "../../collections";
import { isTokenMap } from "../../tokens";

/** A resource's arguments, or a block of them, as CDKTF synthesizes it. Its tokens are not resolved yet. */
export type Body = Readonly<Record<string, unknown>>;

export function isPlain(value: unknown): value is Body {
  return isRecord(value) && !Tokenization.isResolvable(value) && !isTokenMap(value);
}

export function blocksIn(value: unknown): Body[] {
  return [value].flat().filter(isPlain);
}

/** CDKTF applies an override to the very objects that a resource was made with. A token cannot be cloned. */
export function copyOf<Json>(value: Json): Json {
  if (Array.isArray(value)) return value.map(copyOf) as Json;
  if (!isPlain(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copyOf(inner)])) as Json;
}
