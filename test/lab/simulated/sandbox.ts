/** What keeps a simulated agent from touching this machine: it finds few programs, and no path outside its folder. */
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import which from "which";

/** These work on text, or on files that the agent names. */
const PROGRAMS =
  "base64 cat chmod cp date echo grep gzip ln mkdir mv paste rm sed sha256sum sort tac tail touch tr uniq xargs";

/** Returns the folder, which is all of an agent's PATH. */
export function linkPrograms(folder: string): string {
  mkdirSync(folder);
  for (const program of PROGRAMS.split(" ")) symlinkSync(which.sync(program), join(folder, program));
  return folder;
}

export function confine(agent: string): string {
  return agent.replace(/(?<![\w}./])\/(?=(etc|proc|run|sys|usr|var)\/)/g, "./");
}
