import type { z } from "zod";

type Schema = z.core.JSONSchema.JSONSchema;

/** By the first key that has the shape. `*` stands for a name or a position. */
const NAMES: Record<string, [name: string, meaning: string]> = {
  "": ["Spec", "A group of servers. These are the keys of a spec file, and the props of `ServerGroup`."],
  "servers.*": ["ServerProps", "What one server has of its own."],
  "servers.*.interfaces.*": ["ServerInterfaceProps", "The addresses of one interface of one server."],
  "servers.*.volumes.*": ["ServerVolumeProps", "Where one volume of one server comes from."],
  rollout: ["RolloutProps", "How servers are replaced."],
  rootVolume: ["RootVolumeProps", "The root disk, which goes with its instance."],
  "volumes.*": ["VolumeProps", "A volume that every server has."],
  "volumes.*.snapshots": ["SnapshotScheduleProps", "Snapshots by Data Lifecycle Manager."],
  alarm: ["AlarmProps", "A CloudWatch alarm for each server."],
  network: ["VpcProps", "A small VPC with public subnets."],
  "network.subnets.*": ["SubnetProps", "A public subnet."],
  "interfaces.*": ["InterfaceProps", "A network interface that every server has."],
  bootInterface: ["BootInterfaceProps", "The throwaway eth0 of autoscaling mode."],
  "ingress.*": ["IngressRuleProps", "An inbound rule, with one source."],
  "targets.*": ["TargetProps", "A registration of every server in a target group."],
  "dns.*": ["DnsRecordProps", "A Route 53 record for every server."],
  "routes.*": ["RouteProps", "A VPC route that points at a server."],
  prepare: ["FileReference", "A file to read in place of text."],
  "files.*": ["FileProps", "A file on every server."],
  "secrets.*": ["SecretProps", "A file on every server, with the content of a secret."],
  healthCheck: ["CheckProps", "A check: one of `command`, `tcp` and `http`."],
};

const DEFAULT = / ?Default: (.*)\.$/;

/** TypeScript's interfaces for a spec, with the schema's descriptions and defaults for an editor to show. */
export function specTypes(root: Schema): string {
  const names = new Map<string, string>();
  const interfaces: string[] = [];

  function typeOf(schema: Schema, path: string[]): string {
    const { anyOf, items, properties, additionalProperties } = schema;
    const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
    if (anyOf) return anyOf.map((option) => typeOf(option, path)).join(" | ");
    if (values) return values.map((value) => JSON.stringify(value)).join(" | ");
    if (items) return `${typeOf(items as Schema, [...path, "*"])}[]`;
    if (properties) return names.get(JSON.stringify(properties)) ?? declare(schema, path);
    if (additionalProperties) return `Record<string, ${typeOf(additionalProperties as Schema, [...path, "*"])}>`;
    return schema.type === "integer" ? "number" : String(schema.type);
  }

  function declare({ properties = {}, required = [] }: Schema, path: string[]): string {
    const [name, meaning] = NAMES[path.join(".")] ?? [];
    if (!name) throw new Error(`Name the interface for ${path.join(".")} in scripts/spec-types.ts.`);
    names.set(JSON.stringify(properties), name);
    const place = interfaces.push("") - 1;
    const members = Object.entries(properties as Record<string, Schema>).map(([key, schema]) => {
      const isRequired = required.includes(key);
      return `${commentOf(schema, isRequired)}\n  ${key}${isRequired ? "" : "?"}: ${typeOf(schema, [...path, key])};\n`;
    });
    interfaces[place] = `/** ${meaning} */\nexport interface ${name} {\n${members.join("")}}\n`;
    return name;
  }

  declare(root, []);
  return ["// Written from schema.ts and parts.ts by: npm run regenerate\n", ...interfaces].join("\n");
}

function commentOf({ description = "", default: value }: Schema, isRequired: boolean): string {
  if (isRequired) return `  /** ${description} */`;
  const inWords = DEFAULT.exec(description)?.[1];
  const fallback = inWords || value === undefined ? `- ${inWords ?? "none"}` : JSON.stringify(value);
  return ["  /**", `   * ${description.replace(DEFAULT, "")}`.trimEnd(), `   * @default ${fallback}`, "   */"].join(
    "\n",
  );
}
