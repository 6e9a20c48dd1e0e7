import { UNPRINTABLE } from "../wording";
import type { Report } from "./report";

export function json({ findings, ignored }: Report): string {
  return printJson(ignored.length > 0 ? { findings, ignored } : { findings });
}

/** JSON that is safe to show in a terminal. JSON.stringify escapes only the first 32 control characters. */
export function printJson(value: unknown): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const spell = (character: string): string => (character === "\n" ? "\n" : character.split("").map(escape).join(""));
  return `${JSON.stringify(value, undefined, 2).replace(UNPRINTABLE, spell)}\n`;
}
