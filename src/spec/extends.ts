import { realpathSync, statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { z } from "zod";
import type { SpecSource } from "./parse";
import { didYouMean, type Path, type Problem, show, SpecError } from "./problems";
import { readSpecFile, type SpecFile } from "./read";
import { specSchema } from "./schema";
import { isMap, looseKey, shapeFor } from "./tidy";

/** A hint costs a look at every name. */
const MAX_HINTS = 20;

/** Reads a spec file, laid over the files that it extends. `readers` are the files that led here. */
export function readSpec(file: string, readers: readonly string[] = []): SpecSource {
  const own = readSpecFile(file);
  if (!isMap(own.value)) return own;
  const { extends: reference = null, ...value } = own.value;
  if (reference === null) return { ...own, value };

  const refusal = (message: string): SpecError => new SpecError([{ path: ["extends"], message }], own.locate);
  if (typeof reference !== "string") throw refusal(`Found ${show(reference)}. Name one spec file.`);
  const baseFile = isAbsolute(reference) ? reference : join(own.folder, reference);
  if (!statSync(baseFile, { throwIfNoEntry: false })?.isFile())
    throw refusal(`There is no file ${show(reference)}. Paths start at ${resolve(own.folder)}.`);
  const chain = [...readers, file];
  if (chain.some((it) => realpathSync(it) === realpathSync(baseFile))) {
    throw refusal(`This makes a cycle: ${[...chain, baseFile].join(" extends ")}. Remove one of these keys.`);
  }
  return layOver(readSpec(baseFile, chain), { ...own, value });
}

function layOver(base: SpecSource, own: SpecFile): SpecSource {
  if (!isMap(base.value)) throw new SpecError([{ path: [], message: "Use a map of keys." }], base.locate);
  const problems: Problem[] = [];
  const inherited = new Set<string>();

  function merge(schema: z.core.$ZodType | undefined, below: unknown, above: unknown, path: Path): unknown {
    const shape = schema && shapeFor(schema, above);
    const isRecord = shape instanceof z.ZodRecord;
    if (!isMap(above) || !(isRecord || shape instanceof z.ZodObject)) return above;
    const names = isRecord && Array.isArray(below) ? Object.fromEntries(below.map((name) => [name, null])) : below;
    // Keys are read loosely, as in one file. Names are the user's own.
    const spell = (key: string): string =>
      isRecord ? key : (Object.keys(shape.shape).find((known) => looseKey(known) === looseKey(key)) ?? key);

    const rest = new Map(isMap(names) ? Object.entries(names) : []);
    const result = new Map(rest);
    const typed = new Map([...rest.keys()].map((key) => [spell(key), key]));
    for (const [key, item] of Object.entries(above)) {
      const old = typed.get(spell(key));
      typed.delete(spell(key));
      // That is what a key looks like when the lines under it are commented out, or not yet written.
      if (item === null && old !== undefined && own.isBlank([...path, key])) {
        const message =
          "This has no value. Write null to remove what the base has here, or delete the key to keep that.";
        problems.push({ path: [...path, key], message });
      }
      // A name that is misspelt here would otherwise add what it was to remove.
      if (item === null && isRecord && old === undefined && rest.size > 0) {
        const hint =
          (problems.length < MAX_HINTS ? didYouMean(key, [...rest.keys()]) : undefined) ??
          "To add it, give it a value, such as {}.";
        problems.push({ path: [...path, key], message: `A null removes this, but it is not there. ${hint}` });
      }
      const inner = isRecord ? shape.valueType : shape.shape[spell(key)];
      if (item === null && old !== undefined) result.delete(old);
      else result.set(old ?? key, merge(inner, old && rest.get(old), item, [...path, spell(key)]));
      if (old !== undefined) rest.delete(old);
    }
    for (const key of rest.keys()) inherited.add(JSON.stringify([...path, spell(key)]));
    return Object.fromEntries(result);
  }

  const value = merge(specSchema, base.value, own.value, []);
  if (problems.length > 0) throw new SpecError(problems, own.locate);
  const isInherited = (path: Path): boolean =>
    path.some((_, at) => inherited.has(JSON.stringify(path.slice(0, at + 1))));
  return {
    value,
    folder: own.folder,
    folderOf: (path) => (isInherited(path) ? (base.folderOf?.(path) ?? base.folder) : own.folder),
    locate: (path) => (isInherited(path) ? base : own).locate(path),
  };
}
