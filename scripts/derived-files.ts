import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { AGENT_VERSION, PROGRAMS } from "../src/agent";
import { starterSpec } from "../src/init";
import { type Starter, STARTERS } from "../src/init/starters";
import { specSchema } from "../src/spec";
import { keyTables, lifecycleTable, variableList } from "./spec-reference";
import { specTypes } from "./spec-types";

const GENERATED = "<!-- The rest of this page is written by: npm run regenerate -->";

/** The examples, the JSON Schema, the types, the reference and the agent's checksums, by path. */
export function derivedFiles(): Map<string, string> {
  const schema = { title: "Berth spec", ...z.toJSONSchema(specSchema, { io: "input", target: "draft-7" }) };
  // A file that extends another may leave the required keys to it.
  const { required, ...keys } = schema;
  const fileSchema = {
    ...keys,
    properties: { extends: { description: "A spec file to start from.", type: "string" }, ...keys.properties },
    anyOf: [{ required }, { required: ["extends"] }],
  };
  const examples = (Object.keys(STARTERS) as Starter[]).map((name): [string, string] => [
    `examples/${name}.yaml`,
    starterSpec(name, { schema: "../schema/spec.schema.json" }),
  ]);
  const [introduction] = readFileSync(join(__dirname, "../docs/spec.md"), "utf8").split(GENERATED);
  const reference = [
    introduction + GENERATED,
    "## Keys by lifecycle",
    lifecycleTable(),
    "## Keys",
    ...keyTables(schema),
    "## Module variables",
    variableList(),
  ];
  return new Map([
    ...examples,
    ["schema/spec.schema.json", `${JSON.stringify(fileSchema, null, 2)}\n`],
    ["src/spec/types.ts", specTypes(schema)],
    ["CHANGELOG.md", withChecksums(readFileSync(join(__dirname, "../CHANGELOG.md"), "utf8"))],
    ["docs/spec.md", `${reference.join("\n\n")}\n`],
  ]);
}

/** Rewrites the list of the newest release that has one. */
function withChecksums(changelog: string): string {
  const lines = Object.entries(PROGRAMS).map(
    ([name, { file, source }]) => `${createHash("sha256").update(source).digest("hex")}  ${file} (${name})`,
  );
  const list = `The agent is version ${AGENT_VERSION}. In a module, \`sha256sum *.sh\` prints:\n\n\`\`\`text\n${lines.join("\n")}\n\`\`\``;
  return changelog.replace(/The agent is version \d+\.[^]*?\n```$/m, () => list);
}
