import { readPackageFile } from "../package";
import type { Standby } from "../protocol";
import type { Group } from "../spec";
import { withProtocol } from "./protocol";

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
  readonly standby?: Standby;
  readonly hardFence?: boolean;
  readonly files?: boolean;
  readonly secrets?: boolean;
  readonly reasons?: boolean;
  readonly keepFailed?: boolean;
  /** A signature of the agent's own, for an old curl. Default: true. */
  readonly signature?: boolean;
}

export function featuresOf({ spec, scripts, files, secrets, volumes, targets }: Group): Features {
  const { mode, standby, hardFence, alarm, rollout } = spec;
  const texts = [...Object.values(scripts), ...files.map(({ content }) => content)];
  return {
    mode,
    standby,
    hardFence,
    volumes: volumes.length > 0,
    targets: targets.length > 0,
    metric: !!alarm,
    files: files.length > 0,
    secrets: secrets.length > 0,
    reasons: texts.some((text) => text.includes("BERTH_REASON")),
    keepFailed: mode === "autoscaling" && !!rollout.keepFailedSeconds,
  };
}

const optional = (piece: string, wanted?: boolean): string => (wanted ? piece : `no-${piece}`);

const SPARE_PIECES = { running: ["pulse", "suspicion", "standby"], stopped: ["no-pulse", "standby"] };

export function agentWith(features: Features): Program {
  const { mode, volumes, targets, metric, standby, hardFence, files, secrets, reasons, signature = true } = features;
  const api = ["aws", optional("signature", signature), "query"];
  const ofMode = {
    instance: metric || secrets ? [...api, "instance"] : ["instance"],
    autoscaling: [
      ...api,
      "fleet",
      "survey",
      "generations",
      "budget",
      optional("targets", targets),
      optional("volume-handover", volumes),
      ...(volumes ? [optional("hard-fence", hardFence)] : []),
      "handover",
      "takeover",
      ...(standby ? SPARE_PIECES[standby] : ["no-standby"]),
      optional("keep-failed", features.keepFailed),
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
    ...(files || secrets ? ["files", optional("secrets", secrets)] : ["no-files"]),
    optional("mask", secrets),
    ...(reasons ? ["reasons", `retirement-${mode}`] : ["no-reasons"]),
    "evidence",
    ...ofMode[mode],
    optional("metric", metric),
    "watchdog",
    "main",
  ]);
}

/** Stands in for the agent in user data that has no room for it. */
export function loaderFor(mode: Features["mode"], { signature = true } = {}): Program {
  const ofMode = {
    instance: ["loader-instance"],
    autoscaling: ["query", "fleet", "generations", "loader-autoscaling"],
  };
  return assemble("loader.sh", "loader-header", [
    "base",
    "metadata",
    "aws",
    optional("signature", signature),
    ...ofMode[mode],
    "loader",
    "main",
  ]);
}

function assemble(file: string, header: string, pieces: readonly string[]): Program {
  const read = (piece: string): string => readPackageFile("templates", "agent", `${piece}.sh`);
  const body = pieces.map((piece) => read(piece).replace("# shellcheck shell=bash\n", "")).join("\n");
  const source = [read(header), withProtocol(body)].join("\n");
  return { file, source, sent: source.replace(new RegExp(COMMENTS.replace("(?m)", ""), "gm"), "") };
}
