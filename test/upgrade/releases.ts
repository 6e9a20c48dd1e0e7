/** What each release generated. Users run it, so it is never generated again. */
import { readdirSync } from "node:fs";
import { join } from "node:path";

const RELEASED = join(__dirname, "released");
const VERSIONS = ["0.1.0", "0.2.0"];

/** Such a name is a version and a spec, as in `0.2.0/instance`. */
export const releasedModule = (name: string): string => join(RELEASED, name);
export const releasedSpecFile = (name: string): string => join(RELEASED, `${name}.yaml`);

function namesIn(folder: string, ending: string): string[] {
  const files = VERSIONS.flatMap((version) =>
    readdirSync(join(RELEASED, version, folder)).map((file) => join(version, folder, file)),
  );
  return files.filter((file) => file.endsWith(ending)).map((file) => file.slice(0, -ending.length));
}

export const MODULES = namesIn(".", ".yaml");

/** Each has a construct's id and props, and the addresses that it synthesized. */
export const STACKS = namesIn("stacks", ".json");
export const releasedStackFile = (name: string): string => join(RELEASED, `${name}.json`);
