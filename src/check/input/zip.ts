import { MOST_BYTES } from "./bytes";

const LOCAL_HEADER = "PK\x03\x04";

export function isZip(bytes: Buffer): boolean {
  return bytes.toString("latin1", 0, LOCAL_HEADER.length) === LOCAL_HEADER;
}

/** One file of an archive. Undefined if it is missing or too large, or the archive is damaged. */
export async function unzip(archive: Buffer, name: string): Promise<Buffer | undefined> {
  // Loaded here, so that a plan in JSON does not wait for it.
  const { unzipSync } = await import("fflate");
  try {
    const files = unzipSync(archive, { filter: (file) => file.name === name && file.originalSize <= MOST_BYTES });
    const content = files[name];
    return content && Buffer.from(content);
  } catch {
    return undefined;
  }
}
