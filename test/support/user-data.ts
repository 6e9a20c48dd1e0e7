import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { contentsOf, scratch, succeed } from ".";
import type { Lab } from "../lab";
import { scriptsOf } from "../lab/guest/user-data";

/** The script of the user data, with the loader's documents in place of the loader. */
async function programOf(lab: Lab, userData: Buffer): Promise<Buffer> {
  const script = Buffer.concat([...scriptsOf(userData).values()]);
  const [, documents] = /^BUNDLE_DOCUMENTS=\((.*)\)$/m.exec(script.toString()) ?? [];
  if (!documents) return script;
  let encoded = "";
  for (const Name of documents.split(" ")) {
    const { Content } = await lab.call("ssm", "GetDocument", { Name, DocumentVersion: "$LATEST" });
    encoded += /# \w{64} ([^"]*)/.exec(Content)![1];
  }
  const settings = script.subarray(0, script.indexOf("\nBUNDLE_SHA256=") + 1);
  return Buffer.concat([settings, gunzipSync(Buffer.from(encoded, "base64"))]);
}

/** The files that reach a server, as the agent unpacks them. Sourcing the script runs nothing of the agent. */
export async function filesIn(lab: Lab, userData: Buffer): Promise<Record<string, string>> {
  const folder = scratch({ "user-data": await programOf(lab, userData) });
  const unpack = ". ./user-data; STATE_DIR=files; mkdir files; unpack_files";
  await succeed("bash", ["-ec", unpack], folder);
  return contentsOf(join(folder, "files"));
}
