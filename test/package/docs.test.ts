import { expect, test } from "@jest/globals";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { renderModule } from "../../src";
import { createProgram } from "../../src/cli/program";
import { ROOT, scratch, succeed } from "../support";

const pages = ["README.md", "CHANGELOG.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)];
const read = (page: string) => readFileSync(join(ROOT, page), "utf8");
const blocksOf = (language: string) =>
  pages.flatMap((page) =>
    [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, code]) => ({
      page,
      code: code!,
    })),
  );

// A GitHub workflow begins with a name too.
const specs = blocksOf("yaml").filter(({ code }) => code.startsWith("name:") && !/^jobs:/m.test(code));
test.each(specs)("a spec in $page generates", ({ code }) => {
  expect(renderModule(join(scratch({ "berth.yaml": code }), "berth.yaml")).has("main.tf")).toBe(true);
});

const programs = blocksOf("ts").filter(({ code }) => code.includes('from "cdktf-berth"'));
test.each(programs)("a program in $page runs and writes Terraform", async ({ code }) => {
  const folder = scratch({ "main.ts": code.replace('"cdktf-berth"', JSON.stringify(ROOT)) });
  await succeed(join(ROOT, "node_modules/.bin/tsx"), ["main.ts"], folder, { NODE_PATH: join(ROOT, "node_modules") });
  expect(readdirSync(folder, { recursive: true })).toContainEqual(expect.stringMatching(/\.tf(\.json)?$/));
});

test.each(pages)("the commands in %s exist, with their flags", (page) => {
  const { commands } = createProgram();
  const unknown = [...read(page).matchAll(/(?:^|`|npx |\| )berth ([a-z]+)([^`|#\n]*)/gm)].filter(([, name, rest]) => {
    const command = commands.find((it) => it.name() === name);
    const flags = rest!.split(" -- ")[0]!.match(/(?<= )--[a-z-]+/g) ?? [];
    return !command || flags.some((flag) => flag !== "--help" && !command.options.some(({ long }) => long === flag));
  });
  expect(unknown.map(([line]) => line)).toEqual([]);
});

test.each(pages)("the links in %s lead somewhere", (page) => {
  const targets = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => target!);
  expect(targets.filter((target) => !existsSync(join(ROOT, dirname(page), target)))).toEqual([]);
});

test.each(pages)("the headings that %s links to exist", (page) => {
  const anchorsOf = (file: string) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title!
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = [...read(page).matchAll(/\]\(([\w./-]+\.md)?#([^)]+)\)/g)];
  const broken = links.filter(
    ([, file, anchor]) => !anchorsOf(file ? join(dirname(page), file) : page).includes(anchor!),
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
