import { readPackageFile } from "../package";
import type { Group } from "../spec";

type Need = "volumes" | "targets" | "metric" | "takeOverFrom";
type Piece = string | { readonly file: string; readonly when: Need };
type Pieces = Record<"instance" | "autoscaling" | "metric", readonly Piece[]>;

/** What user data leaves out of the agent, to stay small: whole-line comments, indentation and blank lines. */
export const PADDING = String.raw`(?m)^\s*#.*\n|^\s+`;

/** The readable `attach-eni.sh` of a group: the pieces that its spec needs, in order. */
export function agentOf({ spec, volumes, targets }: Group): string {
  const needs: Record<Need, boolean> = {
    volumes: volumes.length > 0,
    targets: targets.length > 0,
    metric: spec.alarm !== undefined,
    takeOverFrom: spec.takeOverFrom !== undefined,
  };
  const filesOf = (list: readonly Piece[]): string[] =>
    list.flatMap((piece) => (typeof piece === "string" ? [piece] : needs[piece.when] ? [piece.file] : []));

  const pieces = JSON.parse(readPackageFile("templates", "agent", "pieces.json")) as Pieces;
  const files = filesOf(pieces[spec.mode]);
  // The last piece starts the agent, so it stays last.
  files.splice(-1, 0, ...filesOf(needs.metric ? pieces.metric : []).filter((file) => !files.includes(file)));
  return files
    .map((file) => readPackageFile("templates", "agent", file))
    .map((piece, index) => (index > 0 ? piece.replace(/^# shellcheck shell=bash\n/, "") : piece))
    .join("\n");
}

export function withoutPadding(agent: string): string {
  return agent.replace(new RegExp(PADDING.replace("(?m)", ""), "gm"), "");
}
