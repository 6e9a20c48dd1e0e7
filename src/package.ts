import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Reads a file that ships in the package, such as a template. */
export function readPackageFile(...path: string[]): string {
  return readFileSync(join(__dirname, "..", ...path), "utf8");
}

export function packageVersion(): string {
  return (JSON.parse(readPackageFile("package.json")) as { version: string }).version;
}
