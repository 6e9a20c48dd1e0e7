import { inflateRawSync } from "node:zlib";
import { MOST_BYTES } from "./bytes";

const LOCAL_HEADER = "PK\x03\x04";
const END_OF_DIRECTORY = "PK\x05\x06";
const DEFLATE = 8;

export function isZip(bytes: Buffer): boolean {
  return bytes.toString("latin1", 0, 4) === LOCAL_HEADER;
}

/** One file of an archive as Terraform writes them. Undefined if it is missing or the archive is damaged. */
export function unzip(archive: Buffer, name: string): Buffer | undefined {
  const short = (offset: number): number => archive.readUInt16LE(offset);
  const long = (offset: number): number => archive.readUInt32LE(offset);
  try {
    const end = archive.lastIndexOf(END_OF_DIRECTORY, undefined, "latin1");
    if (end < 0) return undefined;
    for (
      let entry = long(end + 16);
      entry < end;
      entry += 46 + short(entry + 28) + short(entry + 30) + short(entry + 32)
    ) {
      if (archive.toString("utf8", entry + 46, entry + 46 + short(entry + 28)) !== name) continue;
      const header = long(entry + 42);
      const start = header + 30 + short(header + 26) + short(header + 28);
      const data = archive.subarray(start, start + long(entry + 20));
      return short(entry + 10) === DEFLATE ? inflateRawSync(data, { maxOutputLength: MOST_BYTES }) : data;
    }
  } catch {
    // An offset that leads outside the archive, or data that does not inflate.
  }
  return undefined;
}
