import { createReadStream, readFileSync, statSync } from "node:fs";
import type { Readable } from "node:stream";
import { messageOf, UserError } from "../../errors";
import { plain } from "../wording";

export const STANDARD_INPUT = "-";

/** Just under the longest string that Node can hold. */
export const MOST_BYTES = 500_000_000;

export function nameOf(file: string): string {
  return file === STANDARD_INPUT ? "Standard input" : plain(file);
}

/** Reads a file, a pipe or standard input. */
export async function readBytes(file: string): Promise<Buffer> {
  try {
    if (file === STANDARD_INPUT) {
      if (process.stdin.isTTY) throw new UserError("Standard input is a terminal. Pipe the file in, or name it.");
      return await readStream(process.stdin, nameOf(file));
    }
    const stats = statSync(file);
    if (stats.isDirectory()) throw new UserError(`${nameOf(file)} is a folder. Name the file in it.`);
    if (stats.size > MOST_BYTES) throw tooLarge(nameOf(file));
    return stats.isFile() ? readFileSync(file) : await readStream(createReadStream(file), nameOf(file));
  } catch (error) {
    if (error instanceof UserError) throw error;
    const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new UserError(
      isMissing
        ? `${nameOf(file)} does not exist. A relative path starts from ${process.cwd()}.`
        : `${nameOf(file)} cannot be read: ${plain(messageOf(error))}`,
    );
  }
}

export async function readStream(stream: Readable, source: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MOST_BYTES) throw tooLarge(source);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function tooLarge(source: string): UserError {
  return new UserError(
    `${source} is over ${MOST_BYTES / 1e6} MB, the most that berth check reads. ` +
      "Plan a part of the configuration with -target, or split the root module.",
  );
}
