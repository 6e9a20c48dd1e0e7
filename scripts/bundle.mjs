// Runs after tsc. Bundles the command with all that it imports, so that it needs neither CDKTF nor the AWS SDK installed.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const OUT = "command";
const BIN = "dist/cli/main.js";
// Its main file only adds a hook for `require`.
const HANDLEBARS = { handlebars: "handlebars/dist/cjs/handlebars.js" };

// What is bundled expects CommonJS around it. Only ES modules can be split, so that a command loads just its own part.
const COMMON_JS = `import { createRequire as __createRequire } from "node:module";
import { fileURLToPath as __pathOf } from "node:url";
const require = __createRequire(import.meta.url), __dirname = __pathOf(new URL(".", import.meta.url));`;

rmSync(OUT, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { berth: "src/cli/main.ts" },
  outdir: OUT,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  banner: { js: COMMON_JS },
  alias: HANDLEBARS,
  // Terraform reads no PAC file either, and the JavaScript engine that runs one takes megabytes.
  external: ["pac-proxy-agent"],
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
});
writeFileSync(BIN, `#!/usr/bin/env node\nimport("../../${OUT}/berth.mjs");\n`);
chmodSync(BIN, 0o755);

// The library needs a small part of Handlebars, whose package takes 6 MB with what it depends on. The parser of bash is an
// ES module, which Node 20 cannot require.
await build({
  entryPoints: ["src/template.ts", "src/spec/syntax.ts"],
  outdir: "dist",
  bundle: true,
  platform: "node",
  alias: HANDLEBARS,
  external: ["./package"],
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: "warning",
});

const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
const folders = new Set(bundled.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
// Many packages have the same text, which stands once below all their names.
const packagesByText = new Map();
for (const folder of [...folders].sort()) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const text = files.map((file) => readFileSync(join(folder, file), "utf8")).join("\n\n");
  packagesByText.set(text, new Set(packagesByText.get(text)).add(`${name} ${version} (${license})`));
}
const notices = [...packagesByText].map(([text, packages]) => [...packages, "", text].join("\n"));
const heading = "This package holds code of these packages, whose source is in the npm registry under these names.";
writeFileSync(join(OUT, "LICENSES.txt"), [heading, ...notices].join(`\n\n${"-".repeat(80)}\n`));
