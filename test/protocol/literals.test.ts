import { join } from "node:path";
import { expect, test } from "@jest/globals";
import ts from "typescript";
import { CONSOLE, HOOK, TAG, TAG_PREFIX } from "../../src/protocol";
import { contentsOf, ROOT } from "../support";

const WORDS = [TAG_PREFIX, TAG.autoScalingGroup, ...Object.values(HOOK), ...Object.values(CONSOLE)];

/** The strings, templates and regular expressions of a source that spell out a word of the protocol. */
function copiesIn(source: string): string[] {
  const copies: string[] = [];
  const visit = (node: ts.Node): void => {
    const isText = ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node) || ts.isRegularExpressionLiteral(node);
    if (isText && WORDS.some((word) => node.text.includes(word))) copies.push(node.text);
    node.forEachChild(visit);
  };
  visit(ts.createSourceFile("source.ts", source, ts.ScriptTarget.Latest));
  return copies;
}

test("a copy is found in any kind of literal, and not in a comment", () => {
  const source = 'f("tag:berth:group", `${a} berth-launch`, /state=ready/); // berth:server';
  expect(copiesIn(source)).toEqual(["tag:berth:group", " berth-launch", "/state=ready/"]);
});

test("only the protocol spells out a tag, a hook or a console word", () => {
  const copies = Object.entries(contentsOf(join(ROOT, "src")))
    .filter(([file]) => file.endsWith(".ts") && !file.startsWith("protocol/"))
    .flatMap(([file, source]) => copiesIn(source).map((copy) => `${file}: ${copy}`));
  expect(copies).toEqual([]);
});
