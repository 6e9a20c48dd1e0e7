import { UserError } from "../errors";
import type { Folder } from "../folder";
import type { Group } from "../spec";
import type { Manifest } from "./manifest";

const DEFAULT_NAME = /^variable "name" \{$[^]*?^ +default += "(.+)"$/m;

/** Says early what the plan would. The folder has its spec's name only as the default of a variable. */
export function refuseRename(folder: Folder, before: Manifest, { spec, running }: Group): void {
  const [, name = spec.name] = DEFAULT_NAME.exec(String(folder.read("variables.tf"))) ?? [];
  const hasServers = running.length + Object.keys(before.launches).length > 0;
  if (name === spec.name || !hasServers) return;
  throw new UserError(
    `Group ${name} cannot change its name while it has servers. ` +
      "Move every server to retired, generate and apply; then change the name and apply; then bring the servers back. " +
      "If the module was never applied, or every call of it sets name, add --allow-destroy.",
  );
}
