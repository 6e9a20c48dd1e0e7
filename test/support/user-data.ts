import { join } from "node:path";
import { contentsOf, scratch, succeed } from ".";
import { scriptsOf } from "../lab/guest/user-data";

/** The files that user data carries, as the agent unpacks them. Sourcing the script runs nothing of the agent. */
export async function filesIn(userData: Buffer): Promise<Record<string, string>> {
  const folder = scratch({ "user-data": Buffer.concat([...scriptsOf(userData).values()]) });
  const unpack = ". ./user-data; STATE_DIR=files; mkdir files; unpack_files";
  await succeed("bash", ["-ec", unpack], folder);
  return contentsOf(join(folder, "files"));
}
