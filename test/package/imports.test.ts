import { expect, test } from "@jest/globals";
import { dirname, join, normalize } from "node:path";
import { contentsOf, ROOT } from "../support";

/** The folders of src, lowest first. Each imports only from those before it; see docs/code-map.md. */
const LAYERS = [
  "protocol",
  "hcl",
  "spec",
  "agent",
  "constructs",
  "generate",
  "init",
  "terraform",
  "aws",
  "check",
  "status",
  "takedown",
  "roll",
  "maintain",
  "moved",
  "adopt",
  "cli",
];

const sources = contentsOf(join(ROOT, "src"));
const imports = Object.entries(sources).flatMap(([file, source]) =>
  [...source.matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, target]) => ({ file, target: target! })),
);
const layerOf = (path: string) => LAYERS.indexOf(path.split("/")[0]!);

test("imports run one way", () => {
  const local = imports.filter(({ file, target }) => file !== "index.ts" && target.startsWith("."));
  expect(local.filter(({ file, target }) => layerOf(normalize(join(dirname(file), target))) > layerOf(file))).toEqual(
    [],
  );
});

test("no file imports itself through others, not even for a type", () => {
  const importedBy = (importer: string) =>
    imports
      .filter(({ file, target }) => file === importer && target.startsWith("."))
      .map(({ target }) => join(dirname(importer), target.replace(/\.js$/, "")))
      .flatMap((path) => [`${path}.ts`, join(path, "index.ts")].find((file) => file in sources) ?? []);
  const visited = new Set<string>();
  const cyclesFrom = (file: string, trail: string[]): string[] => {
    if (trail.includes(file)) return [[...trail.slice(trail.indexOf(file)), file].join(" -> ")];
    if (visited.has(file)) return [];
    visited.add(file);
    return importedBy(file).flatMap((next) => cyclesFrom(next, [...trail, file]));
  };
  expect(Object.keys(sources).flatMap((file) => cyclesFrom(file, []))).toEqual([]);
});

test("only the constructs and the generator know CDKTF", () => {
  const users = imports.filter(({ target }) => /^@?cdktf/.test(target)).map(({ file }) => file.split("/")[0]);
  expect([...new Set(users)]).toEqual(["constructs", "generate"]);
});
