import { expect, test } from "@jest/globals";
import { UserError } from "../src/errors";
import { decodeText } from "../src/text";

const TEXT = "owner: Jürgen 👨\r\n";
const MARKED = `\ufeff${TEXT}`;

const utf16 = (text: string) => Buffer.from(text, "utf16le");
const utf32 = (text: string) => Buffer.from(Uint32Array.from([...text], (it) => it.codePointAt(0)!).buffer);

test.each([
  ["UTF-8", Buffer.from(TEXT)],
  ["UTF-8 with a byte order mark", Buffer.from(MARKED)],
  ["UTF-16", utf16(TEXT)],
  ["UTF-16 with a byte order mark", utf16(MARKED)],
  ["big-endian UTF-16", utf16(TEXT).swap16()],
  ["big-endian UTF-16 with a byte order mark", utf16(MARKED).swap16()],
])("reads %s", (_, bytes) => expect(decodeText(bytes)).toBe(TEXT));

test.each(["", "a", "echo \0"])("reads %j", (text) => expect(decodeText(Buffer.from(text))).toBe(text));

test.each([
  ["Latin-1", Buffer.from("Jürgen", "latin1"), "is not valid UTF-8 text"],
  ["UTF-16 that is cut off", utf16(MARKED).subarray(0, -1), "is not valid UTF-16LE text"],
  ["UTF-32", utf32("name: a"), "is UTF-32, or is not text"],
  ["UTF-32 with a byte order mark", utf32("\ufeffname: a"), "is UTF-32, or is not text"],
  ["big-endian UTF-32", utf32("name: a").swap32(), "is UTF-32, or is not text"],
  ["big-endian UTF-32 with a byte order mark", utf32("\ufeffname: a").swap32(), "is not valid UTF-8 text"],
])("refuses %s, with the cause", (_, bytes, cause) => {
  expect(() => decodeText(bytes, "start.sh")).toThrow(new UserError(`start.sh ${cause}. Save it as UTF-8.`));
});
