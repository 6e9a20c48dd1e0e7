import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../errors";
import { type Path, type Problem, show } from "./problems";

/** Reads the file that the key at `path` names. If it cannot, it notes a problem and returns nothing. */
export type Reader = <Content>(
  file: string,
  path: Path,
  maxMib: number,
  decode: (bytes: Buffer) => Content,
) => Content | undefined;

export function readerOf(folderOf: (path: Path) => string, problems: Problem[]): Reader {
  return (file, path, maxMib, decode) => {
    const folder = resolve(folderOf([...path, "file"]));
    try {
      const stats = statSync(resolve(folder, file));
      if (!stats.isFile()) throw new Error("It is not a file.");
      if (stats.size > maxMib * 2 ** 20) throw new Error(`It is over ${maxMib} MB, the limit for this key.`);
      return decode(readFileSync(resolve(folder, file)));
    } catch (error) {
      const cause = (error as NodeJS.ErrnoException).code === "ENOENT" ? "There is no such file." : messageOf(error);
      problems.push({ path, message: `Cannot read ${show(file)}. ${cause} Paths start at ${folder}.` });
      return undefined;
    }
  };
}
