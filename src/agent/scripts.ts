export const MIME_BOUNDARY = "berth-part";

/**
 * Whether a script can travel in quotes, where it compresses twice as well as in base64.
 * Terraform would normalise other Unicode, and cloud-init would split at the boundary.
 */
export function travelsAsText(script: string): boolean {
  return /^[\t\n -~]*$/.test(script) && !script.includes(MIME_BOUNDARY);
}
