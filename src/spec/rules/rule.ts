import type { Group, Server } from "../group";
import type { Path, Problem } from "../problems";

export type SpecRule = (group: Group) => Iterable<Problem>;

/** A use of something that only one key may use. */
export interface Claim {
  readonly value: string | number | undefined;
  readonly path: Path;
}

/** A problem for each claim after the first on the same value. */
export function* clashes(
  claims: Iterable<Claim>,
  message: (value: string, first: string) => string,
): Iterable<Problem> {
  const firsts = new Map<Claim["value"], Path>();
  for (const { value, path } of claims) {
    const first = firsts.get(value);
    if (first) yield { path, message: message(String(value), first.join(".")) };
    else if (value !== undefined) firsts.set(value, path);
  }
}

export function pathOf(server: Server, ...rest: Path): Path {
  return [server.retired ? "retired" : "servers", server.name, ...rest];
}
