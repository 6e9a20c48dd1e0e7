import type { z } from "zod";
import { inputsOf } from "../src/constructs";
import { LIFECYCLES } from "../src/protocol";
import { LIFECYCLE_KEYS, parseSpec } from "../src/spec";

type Schema = z.core.JSONSchema.JSONSchema;

const code = (text: unknown): string => `\`${text}\``;
const row = (...cells: string[]): string => `| ${cells.join(" | ")} |`;
const optionsOf = (schema: Schema): Schema[] => (schema.anyOf as Schema[] | undefined) ?? [schema];

/** A table for the top level, and one for each key that has keys of its own. */
export function keyTables(schema: Schema, path = ""): string[] {
  const keys = Object.entries((schema.properties ?? {}) as Record<string, Schema>);
  const rows = keys.map(([key, it]) =>
    row(code(key), typeOf(it), schema.required?.includes(key) ? "required" : defaultOf(it), it.description ?? ""),
  );
  const table = [row("Key", "Type", "Default", "Meaning"), row("---", "---", "---", "---"), ...rows].join("\n");
  const nested = keys
    .filter(([key]) => !SAME_AS[key])
    .flatMap(([key, it]) => nestedTables(it, path ? `${path}.${key}` : key));
  return [`### ${path ? code(path) : "Top level"}\n\n${table}`, ...nested];
}

// Keys whose parts are listed once, under another key.
const SAME_AS: Record<string, string> = { retired: "servers", readyCheck: "healthCheck" };

function nestedTables(schema: Schema, path: string): string[] {
  if (typeOf(schema) === "script") return [];
  return optionsOf(schema).flatMap((it) => {
    if (it.properties) return keyTables(it, path);
    if (it.items) return nestedTables(it.items as Schema, `${path}[]`);
    return it.additionalProperties ? nestedTables(it.additionalProperties as Schema, `${path}.<name>`) : [];
  });
}

function typeOf(schema: Schema): string {
  if (optionsOf(schema).some((it) => it.properties?.file)) return "script";
  if (schema.anyOf) return optionsOf(schema).map(typeOf).join(" or ");
  if (schema.enum) return schema.enum.map(code).join(", ");
  if (schema.minimum !== undefined) return `${schema.minimum} to ${schema.maximum}`;
  const names: Record<string, string> = { string: "text", array: "list", object: schema.properties ? "keys" : "map" };
  return names[String(schema.type)] ?? String(schema.type);
}

function defaultOf({ default: value }: Schema): string {
  return value === undefined || typeof value === "object" ? "" : code(value);
}

export function lifecycleTable(): string {
  const rows = Object.entries(LIFECYCLE_KEYS).map(([key, { suits, refusal }]) => {
    const otherwise = refusal ? "refused" : "no effect";
    return row(code(key), ...LIFECYCLES.map((lifecycle) => (suits.includes(lifecycle) ? "yes" : otherwise)));
  });
  const head = ["Key", ...LIFECYCLES.map(code)];
  const table = [row(...head), row(...head.map(() => "---")), ...rows].join("\n");
  return `A key that is not in this table suits all three [lifecycles](modes.md).\n\n${table}`;
}

export function variableList(): string {
  const group = parseSpec({
    value: { name: "any", instanceType: "t3.small", servers: ["a"] },
    folder: ".",
    locate: () => "",
  });
  const inputs = Object.entries(inputsOf(group)).sort();
  const namesOf = (isAlways: boolean): string =>
    inputs.flatMap(([name, input]) => ("always" in input === isAlways ? code(name) : [])).join(", ");
  return [
    "A module's README describes its variables and outputs, as [this one](../modules-out/proxy/README.md#inputs) does.",
    `- **In every module:** ${namesOf(true)}.\n- **Where the spec uses the feature:** ${namesOf(false)}.`,
  ].join("\n\n");
}
