import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Where this package is installed. */
export const PACKAGE_ROOT = join(__dirname, "..");

/** Reads a file that ships in the package, such as a template. */
export function readPackageFile(...path: string[]): string {
  return readFileSync(join(PACKAGE_ROOT, ...path), "utf8");
}

export function packageVersion(): string {
  return (JSON.parse(readPackageFile("package.json")) as { version: string }).version;
}
