import { usesLoader } from "../agent";
import type { Output } from "../constructs";
import { attributes, printBlocks, sourceOf, type Value } from "../hcl";
import { type Group, namesOf } from "../spec";
import { renderTemplate } from "../template";
import { FLOORS, type Variable } from "./interface-blocks";

const MAX_DEFAULT_LENGTH = 60;

export function readmeOf(group: Group, variables: readonly Variable[], outputs: readonly [string, Output][]): string {
  const { spec, servers, createsFirst, targets } = group;
  const required = variables.filter(({ value, lacks }) => value === undefined || lacks?.length);
  const examples = examplesOf(group);
  const call = {
    source: `./modules/${spec.name}`,
    ...Object.fromEntries(required.map(({ name }) => [name, examples[name]])),
  };
  return renderTemplate("module/README.md", {
    name: spec.name,
    mode: spec.mode,
    running: namesOf(group.running).map(code).join(", ") || "none",
    retired: namesOf(servers.filter(({ retired }) => retired))
      .map(code)
      .join(", "),
    createsFirst,
    files: group.files.length > 0,
    turns: !!spec.rollout.turns,
    loader: usesLoader(group),
    maxUnavailable: spec.rollout.maxUnavailable,
    target: targets[0] && { ...targets[0], isInstance: targets[0].type === "instance" },
    protect: spec.protect || group.interfaces.some(({ protect }) => protect),
    floors: FLOORS,
    usage: printBlocks([
      { type: "module", labels: [spec.name.replace(/^\d/, "group_$&")], body: attributes(call) },
    ]).trimEnd(),
    variables: variables.map(({ name, description, type, value }) => ({
      name,
      description,
      type,
      default: defaultOf(value),
    })),
    outputs: outputs.map(([name, { description }]) => ({ name, description })),
  });
}

function examplesOf({ servers, targets, records, routes }: Group): Partial<Record<string, Value>> {
  const each = (names: readonly string[], value: Value): Value =>
    Object.fromEntries(names.map((name) => [name, value]));
  return {
    ami_id: "ami-0123456789abcdef0",
    subnet_ids: each(namesOf(servers), "subnet-0123456789abcdef0"),
    target_group_arns: each(
      namesOf(targets),
      "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/name/0123",
    ),
    dns_zone_ids: each(namesOf(records), "Z0123456789ABCDEFGHIJ"),
    route_table_ids: Object.fromEntries(
      routes.map((route) => [route.name, each(route.servers, "rtb-0123456789abcdef0")]),
    ),
  };
}

/** A default may hold the user's text, so only what cannot break out of a table cell is shown. */
function defaultOf(value: Value | undefined): string {
  if (value === undefined) return "required";
  const source = sourceOf(value);
  return source.length <= MAX_DEFAULT_LENGTH && /^[\w "=.:/,[\]{}-]*$/.test(source)
    ? code(source)
    : "see `variables.tf`";
}

function code(name: string): string {
  return `\`${name}\``;
}
