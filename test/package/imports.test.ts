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
  "roll",
  "maintain",
  "moved",
  "adopt",
  "cli",
];

const imports = Object.entries(contentsOf(join(ROOT, "src"))).flatMap(([file, source]) =>
  [...source.matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, target]) => ({ file, target: target! })),
);
const layerOf = (path: string) => LAYERS.indexOf(path.split("/")[0]!);

test("imports run one way", () => {
  const local = imports.filter(({ file, target }) => file !== "index.ts" && target.startsWith("."));
  expect(local.filter(({ file, target }) => layerOf(normalize(join(dirname(file), target))) > layerOf(file))).toEqual(
    [],
  );
});

test("only the constructs and the generator know CDKTF", () => {
  const users = imports.filter(({ target }) => /^@?cdktf/.test(target)).map(({ file }) => dirname(file));
  expect([...new Set(users)]).toEqual(["constructs", "generate"]);
});
