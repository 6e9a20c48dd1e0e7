import { isUtf8 } from "node:buffer";
import type { Group } from "../spec";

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

/** The agent's PLACES. Sorted, so that the order in the spec replaces no server. */
export function placeRowsOf({ files, secrets }: Group): string[] {
  return [...files, ...secrets].map(({ name, path, owner, mode }) => `${name} ${path} ${owner} ${mode}`).sort();
}

/**
 * The agent's SECRETS_PHASE. It follows from the name alone, so that a new server moves no other. Steps of the golden
 * ratio keep names that count up, as a, b, c or 1, 2, 3, far apart.
 */
export function secretsPhaseOf(server: string): number {
  const steps = [...server].reverse().reduce((sum, letter, place) => sum + letter.charCodeAt(0) * (place + 1), 0);
  return Math.floor(steps * 61.803) % 100;
}
