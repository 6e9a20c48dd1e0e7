import { createHash } from "node:crypto";

/** So many characters of shell comments, which gzip cannot shrink by more than a quarter. A seed gives the same ones. */
export function noise(length: number, seed = ""): string {
  const bytes = createHash("shake256", { outputLength: length }).update(seed).digest("base64");
  return `${bytes.replace(/.{1,98}/g, "#$&\n").slice(0, length - 1)}\n`;
}
