import { readPackageFile } from "../package";
import type { Group } from "../spec";
import { compactAgent } from "./compact";

type Need = "volumes" | "targets" | "metric" | "takeOverFrom";
type Piece = string | { readonly file: string; readonly when: Need; readonly otherwise?: string };
type Pieces = Record<"instance" | "autoscaling" | "metric", readonly Piece[]>;

/** What user data leaves out of the agent, to stay small: whole-line comments, indentation and blank lines. */
export const PADDING = String.raw`(?m)^\s*#.*\n|^\s+`;

// A longer agent, once compressed, would leave the user less than 6 KB of user data.
const MAX_PLAIN_LENGTH = 26_000;
const SETTINGS =
  "GROUP SERVER EGRESS_INTERFACE LAUNCH_TIMEOUT HEALTH_TIMEOUT DRAIN_SECONDS METRIC PEERS INTERFACES VOLUMES TARGETS FILES";
const SEE_COMPACT =
  "# To save room, user data holds attach-eni.min.sh: this script with shorter names. An edit here has no effect.";

export interface Agent {
  /** `attach-eni.sh`. */
  readonly readable: string;
  /** What user data holds in its place, if it is too long. */
  readonly compact?: string;
  /** What the server runs. */
  readonly sent: string;
}

const agents = new Map<string, Agent>();

export function agentOf(group: Group): Agent {
  const readable = assemble(group);
  const agent = agents.get(readable) ?? shrink(readable);
  agents.set(readable, agent);
  return agent;
}

function shrink(readable: string): Agent {
  const plain = readable.replace(new RegExp(PADDING.replace("(?m)", ""), "gm"), "");
  if (plain.length <= MAX_PLAIN_LENGTH) return { readable, sent: plain };
  const compact = compactAgent(plain, SETTINGS.split(" "));
  return { readable: readable.replace("\n", `\n${SEE_COMPACT}\n`), compact, sent: compact };
}

/** The pieces that the spec needs, in order. */
function assemble({ spec, volumes, targets }: Group): string {
  const needs: Record<Need, boolean> = {
    volumes: volumes.length > 0,
    targets: targets.length > 0,
    metric: spec.alarm !== undefined,
    takeOverFrom: spec.takeOverFrom !== undefined,
  };
  const filesOf = (list: readonly Piece[]): string[] =>
    list.flatMap((piece) =>
      typeof piece === "string" ? [piece] : needs[piece.when] ? [piece.file] : (piece.otherwise ?? []),
    );

  const pieces = JSON.parse(readPackageFile("templates", "agent", "pieces.json")) as Pieces;
  const files = filesOf(pieces[spec.mode]);
  // The last piece starts the agent, so it stays last.
  files.splice(-1, 0, ...filesOf(needs.metric ? pieces.metric : []).filter((file) => !files.includes(file)));
  return files
    .map((file) => readPackageFile("templates", "agent", file))
    .map((piece, index) => (index > 0 ? piece.replace(/^# shellcheck shell=bash\n/, "") : piece))
    .join("\n");
}
