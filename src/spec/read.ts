import { readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
  type YAMLMap,
} from "yaml";
import { messageOf, UserError } from "../errors";
import { decodeText } from "../text";
import type { SpecSource } from "./parse";
import { type Path, screenfulOf } from "./problems";
import { looseKey } from "./tidy";

const SPEC_LIMITS = { bytes: 1024 * 1024, nesting: 32, aliases: 10_000 };

const SYNTAX_FIXES: Partial<Record<string, string>> = {
  TAB_AS_INDENT: "Indent with spaces.",
  MULTIPLE_DOCS: "Put each group in a file of its own.",
};

// What pasting leaves behind. The parser trips over it later, with a message that does not name it.
const PASTE_MARKS: readonly [RegExp, string][] = [
  [/^```/m, "This is a Markdown fence. Remove it, and the one at the end."],
  [/(?<=^[ \w"-]*|[:,])\u00a0/m, "This is a no-break space. Type a plain space."],
  [/^[ \t]*\/\//m, "This is a // comment. Start it with #, or remove it."],
];

export interface SpecFile extends SpecSource {
  /** Whether a key stands there with nothing after it, which reads as null too. */
  readonly isBlank: (path: Path) => boolean;
}

/** Reads one YAML or JSON file, and remembers the line of each key. */
export function readSpecFile(file: string): SpecFile {
  const text = decodeText(readLimited(file), file).replace(/\r(?!\n)/g, "\n");
  const lineCounter = new LineCounter();
  const at = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `${file}:${line}:${col}`;
  };

  // Every scalar stays text here. The schema knows which ones are numbers, and that `no` can be a server's name.
  // The parser's own check for repeated keys compares each with each.
  const options = { schema: "failsafe", merge: true, prettyErrors: false, uniqueKeys: false, lineCounter };
  const document = parseDocument(text, options);
  if (document.errors.length > 0) {
    const lines = document.errors.map(({ code, message, pos }) => {
      const cause = code === "MULTIPLE_DOCS" ? "A second document starts here" : message;
      const fix = SYNTAX_FIXES[code] ?? "Check the indentation, quotes and brackets here.";
      return `${at(pos[0])}: ${nestingProblem(code) ?? `${cause}. ${fix}`}`;
    });
    const marks = PASTE_MARKS.flatMap(([mark, fix]) => (mark.test(text) ? [`${at(text.search(mark))}: ${fix}`] : []));
    throw new UserError(screenfulOf([...new Set([...marks, ...lines])]));
  }
  const value = valueOf(document, at);
  if (value === null) throw new UserError(`${file} is empty. Write a starter with: berth init`);
  const isBlank = (path: Path): boolean => {
    const { node } = find(document, path);
    return node === null || (isScalar(node) && !node.source);
  };
  return { value, folder: dirname(file), locate: (path) => at(find(document, path).offset), isBlank };
}

const TOO_DEEP = `The spec is nested more than ${SPEC_LIMITS.nesting} levels deep. No key of a spec needs that.`;

function nestingProblem(code: string): string | undefined {
  return code === "RESOURCE_EXHAUSTION" ? TOO_DEEP : undefined;
}

function readLimited(file: string): Buffer {
  try {
    const stats = statSync(file);
    if (stats.isDirectory()) throw new Error("It is a folder. Name the spec file in it.");
    if (stats.size > SPEC_LIMITS.bytes) throw new Error("It is over the limit of 1 MiB. Split the group.");
    return readFileSync(file);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    const cause = missing ? "There is no such file. Check the path, or write one with: berth init" : messageOf(error);
    throw new UserError(`Cannot read ${file}. ${cause}`);
  }
}

function valueOf(document: Document, at: (offset: number) => string): unknown {
  visit(document, {
    Node(key, node, ancestors) {
      const refuse = (message: string, place: Node = node): never => {
        throw new UserError(`${at(place.range?.[0] ?? 0)}: ${message}`);
      };
      const repeated = isMap(node) && repeatedKeyOf(node);
      if (repeated) refuse("This key is here a second time. Keep one of the two.", repeated);
      if (ancestors.filter(isNode).length > SPEC_LIMITS.nesting) refuse(TOO_DEEP);
      if (isScalar(node) && node.tag && !node.tag.startsWith("tag:yaml.org")) {
        refuse(`YAML reads ${node.tag} as a tag. Put the value in quotes.`);
      }
      const isNull = isScalar(node) && node.type === "PLAIN" && /^(|~|null|Null|NULL)$/.test(node.source ?? "");
      if (isNull && key !== "key") node.value = null;
    },
  });
  try {
    return document.toJS({ maxAliasCount: SPEC_LIMITS.aliases });
  } catch (error) {
    const fix = `Define each anchor before its aliases, and keep them under ${SPEC_LIMITS.aliases} once expanded.`;
    throw new UserError(`${at(0)}: ${messageOf(error)}. ${fix}`);
  }
}

function repeatedKeyOf({ items }: YAMLMap): Node | undefined {
  const seen = new Set<unknown>();
  const keys = items.map(({ key }) => key).filter(isScalar);
  return keys.find(({ value }) => seen.size === seen.add(value).size);
}

/** Where a key is and what it holds, or else the nearest thing that should hold it. */
function find(document: Document, path: Path): { offset: number; node: unknown } {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const [key, value] = childOf(node, String(step));
    if (!isNode(key)) break;
    offset = key.range?.[0] ?? offset;
    node = value;
  }
  return { offset, node: isAlias(node) ? node.resolve(document) : node };
}

function childOf(node: unknown, step: string): [key?: unknown, value?: unknown] {
  if (isSeq(node)) {
    const item = node.items.find((item) => String(item) === step) ?? node.items[Number(step)];
    return [item, item];
  }
  if (!isMap(node)) return [];
  const pair =
    node.items.find(({ key }) => String(key) === step) ??
    node.items.find(({ key }) => looseKey(String(key)) === looseKey(step));
  return [pair?.key, pair?.value];
}
