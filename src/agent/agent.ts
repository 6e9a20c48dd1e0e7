import { readPackageFile } from "../package";
import type { Group } from "../spec";
import { protocolFor } from "./protocol";

/** Whole-line comments. A server does without them, which saves room and lets one change without replacing it. */
export const COMMENTS = String.raw`(?m)^ *#.*\n`;

export interface Program {
  /** Its name in a module. */
  readonly file: string;
  /** What a module holds. */
  readonly source: string;
  /** What a server runs: the source less its comments. */
  readonly sent: string;
}

/** What decides which pieces of `templates/agent` a group gets. */
export interface Features {
  readonly mode: Group["spec"]["mode"];
  readonly volumes: boolean;
  readonly targets: boolean;
  readonly metric: boolean;
}

export function agentOf({ spec, volumes, targets }: Group): Program {
  const metric = spec.alarm !== undefined;
  return agentWith({ mode: spec.mode, volumes: volumes.length > 0, targets: targets.length > 0, metric });
}

export function agentWith({ mode, volumes, targets, metric }: Features): Program {
  const optional = (piece: string, wanted: boolean): string => (wanted ? piece : `no-${piece}`);
  const ofMode = {
    instance: metric ? ["aws", "query", "instance"] : ["instance"],
    autoscaling: [
      "aws",
      "query",
      "fleet",
      "survey",
      "generations",
      "budget",
      optional("targets", targets),
      optional("volume-handover", volumes),
      "takeover",
      "autoscaling",
    ],
  };
  return assemble("attach-eni.sh", "agent-header", [
    "base",
    "metadata",
    "links",
    ...(volumes ? ["formatting", `volume-record-${mode}`] : []),
    optional("volumes", volumes),
    "service",
    ...ofMode[mode],
    optional("metric", metric),
    "watchdog",
    "main",
  ]);
}

/** Stands in for the agent in user data that has no room for it. */
export function loaderFor(mode: Features["mode"]): Program {
  const ofMode = {
    instance: ["loader-instance"],
    autoscaling: ["query", "fleet", "generations", "loader-autoscaling"],
  };
  return assemble("loader.sh", "loader-header", ["base", "metadata", "aws", ...ofMode[mode], "loader", "main"]);
}

function assemble(file: string, header: string, pieces: readonly string[]): Program {
  const read = (piece: string): string => readPackageFile("templates", "agent", `${piece}.sh`);
  const body = pieces.map((piece) => read(piece).replace("# shellcheck shell=bash\n", "")).join("\n");
  const source = [read(header), protocolFor(body), body].join("\n");
  return { file, source, sent: source.replace(new RegExp(COMMENTS.replace("(?m)", ""), "gm"), "") };
}
