import { expect, test } from "@jest/globals";
import { zipSync } from "fflate";
import { MOST_BYTES } from "../../src/check/input/bytes";
import { isZip, unzip } from "../../src/check/input/zip";

const STATE = Buffer.from('{"version": 4}'.repeat(50));
const archiveOf = (level: 0 | 6) =>
  Buffer.from(zipSync({ tfplan: Buffer.from("plan"), "tfstate-prev": Buffer.from("{}"), tfstate: STATE }, { level }));

/** A copy in which the directory says something else of its last file. */
function withField(archive: Buffer, offset: number, value: number): Buffer {
  const copy = Buffer.from(archive);
  copy.writeUInt32LE(value, copy.lastIndexOf("PK\x01\x02", undefined, "latin1") + offset);
  return copy;
}
const METHOD = 10;
const SIZE = 24;

test.each([0, 6] as const)("finds a file by its whole name, at compression level %d", async (level) => {
  expect(isZip(archiveOf(level))).toBe(true);
  expect(await unzip(archiveOf(level), "tfstate")).toEqual(STATE);
  expect(await unzip(archiveOf(level), "state")).toBeUndefined();
});

test("an archive that is cut off anywhere gives nothing", async () => {
  const archive = archiveOf(6);
  for (let length = 0; length < archive.length; length++) {
    expect(await unzip(archive.subarray(0, length), "tfstate")).toBeUndefined();
  }
});

test("a file in an unknown compression gives nothing", async () => {
  expect(await unzip(withField(archiveOf(6), METHOD, 12), "tfstate")).toBeUndefined();
});

test("a file past the limit gives nothing", async () => {
  expect(await unzip(withField(archiveOf(0), SIZE, MOST_BYTES + 1), "tfstate")).toBeUndefined();
});
