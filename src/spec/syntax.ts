// @ts-expect-error -- It is an ES module, which scripts/bundle.mjs puts into this file.
import { parse } from "unbash";

/** The first fault in a script for bash, with its line. Bash reads no further than an exit, after which other data may follow. */
export function syntaxFaultOf(script: string): string | undefined {
  const [fault] = parse(script).errors ?? [];
  const [untilExit] = /^[^]*?^exit\b.*/m.exec(script) ?? [];
  if (!fault || (untilExit && !parse(untilExit).errors?.length)) return undefined;
  return `line ${script.slice(0, fault.pos).trimEnd().split("\n").length}: ${fault.message}`;
}
