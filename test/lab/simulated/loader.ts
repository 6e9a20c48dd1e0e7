/** Stands in for cloud-init and the loader, which guests test. */
import { gunzipSync } from "node:zlib";
import { scriptsOf } from "../guest/user-data";
import type { Machine } from "../hypervisor";

/** Resolves to the script that the loader would leave in its place. Rejects if SSM does not answer. */
export async function fetchAgent(machine: Machine): Promise<string | undefined> {
  const script = [...scriptsOf(machine.userData).values()].at(-1)?.toString();
  const [, settings, hash, names] = /^([^]*)^BUNDLE_SHA256=(\w+)\nBUNDLE_DOCUMENTS=\((.*)\)/m.exec(script ?? "") ?? [];
  if (!names) return script;

  let encoded = "";
  for (const Name of names.split(" ")) encoded += await fetchPart(machine, Name, hash!, "$LATEST");
  return settings + gunzipSync(Buffer.from(encoded, "base64")).toString();
}

async function fetchPart(machine: Machine, Name: string, hash: string, version: string): Promise<string> {
  const { Content, DocumentVersion } = await machine.request("ssm", "GetDocument", { Name, DocumentVersion: version });
  const part = new RegExp(`${hash} ([A-Za-z0-9+/=]*)`).exec(Content)?.[1];
  return part ?? fetchPart(machine, Name, hash, String(DocumentVersion - 1));
}
