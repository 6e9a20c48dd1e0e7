import { isUtf8 } from "node:buffer";
import { fixedFilesOf, type Group, type Secret, type ServerFile } from "../spec";

export const MIME_BOUNDARY = "berth-part";

/**
 * Whether a script can travel in quotes, where it compresses twice as well as in base64.
 * Terraform would normalise other Unicode, and cloud-init would split at the boundary.
 */
export function travelsAsText(script: string): boolean {
  return /^[\t\n -~]*$/.test(script) && !script.includes(MIME_BOUNDARY);
}

/** Undefined for bytes that are not UTF-8. */
export function textOf(content: Buffer): string | undefined {
  return isUtf8(content) ? content.toString() : undefined;
}

const rowOf = ({ name, path, owner, mode }: ServerFile | Secret): string => `${name} ${path} ${owner} ${mode}`;

/** The agent's PLACES. Sorted, so that the order in the spec replaces no server. */
export function placeRowsOf(group: Group): string[] {
  return [...fixedFilesOf(group), ...group.secrets].map(rowOf).sort();
}

/** What the agent adds to PLACES for a file that changes in place. */
export const liveRowOf = (file: ServerFile): string => `${rowOf(file)} ${file.onChange}`;

/**
 * The agent's SECRETS_PHASE. It follows from the name alone, so that a new server moves no other. Steps of the golden
 * ratio keep names that count up, as a, b, c or 1, 2, 3, far apart.
 */
export function secretsPhaseOf(server: string): number {
  const steps = [...server].reverse().reduce((sum, letter, place) => sum + letter.charCodeAt(0) * (place + 1), 0);
  return Math.floor(steps * 61.803) % 100;
}
