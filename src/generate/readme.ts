import { usesLoader } from "../agent";
import type { Output } from "../constructs";
import { printBlocks, sourceOf, type Value } from "../hcl";
import { packageVersion } from "../package";
import { type Group, namesOf } from "../spec";
import { renderTemplate } from "../template";
import { exampleCall } from "./example";
import { FLOORS, type Variable } from "./interface-blocks";
import { findingsOf } from "./scanner-findings";

const MAX_DEFAULT_LENGTH = 60;

export function readmeOf(group: Group, variables: readonly Variable[], outputs: readonly [string, Output][]): string {
  const { spec, servers, lifecycle, targets } = group;
  return renderTemplate("module/README.md", {
    name: spec.name,
    lifecycle,
    running: namesOf(group.running).map(code).join(", ") || "none",
    retired: namesOf(servers.filter(({ retired }) => retired))
      .map(code)
      .join(", "),
    handsOver: lifecycle === "handover",
    files: group.files.length > 0,
    turns: !!spec.rollout.turns,
    loader: usesLoader(group),
    maxUnavailable: spec.rollout.maxUnavailable,
    target: targets[0] && { ...targets[0], isInstance: targets[0].type === "instance" },
    protect: spec.protect || group.interfaces.some(({ protect }) => protect),
    version: packageVersion(),
    floors: FLOORS,
    findings: findingsOf(group),
    usage: printBlocks([exampleCall(group, variables, `./modules/${spec.name}`)]).trimEnd(),
    variables: variables.map(({ name, description, type, value }) => ({
      name,
      description,
      type,
      default: defaultOf(value),
    })),
    outputs: outputs.map(([name, { description }]) => ({ name, description })),
  });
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
