import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { Reader } from "./reader";
import type { FullSpec } from "./schema";

/** Of all files together. At worst that takes 50 SSM documents, of the 500 that an account may have in a region. */
export const MAX_FILES_MIB = 2;

interface Placed {
  /** What a module and the agent keep it under. */
  readonly name: string;
  readonly path: string;
  readonly owner: string;
  readonly mode: string;
}

export interface ServerFile extends Placed {
  readonly content: Buffer;
  readonly onChange: "replace" | "reload" | "restart";
}

export interface Secret extends Placed {
  readonly service: "secretsmanager" | "ssm";
  /** A name or an ARN. */
  readonly id: string;
}

export function loadFiles({ files = {} }: FullSpec, read: Reader): ServerFile[] {
  return byPath(files).flatMap(([path, { content: source, ...settings }]) => {
    const content =
      typeof source === "string"
        ? Buffer.from(source)
        : read(source.file, ["files", path, "content"], MAX_FILES_MIB, (bytes) => bytes);
    return content ? { name: nameOf(path), path, ...settings, content } : [];
  });
}

export function secretsOf({ secrets = {} }: FullSpec): Secret[] {
  return byPath(secrets).map(([path, { secretsManager, ssmParameter = "", owner, mode }]) => {
    const service = secretsManager ? "secretsmanager" : "ssm";
    return { name: nameOf(path), path, owner, mode, service, id: secretsManager ?? ssmParameter };
  });
}

function byPath<Part>(parts: Record<string, Part>): [string, Part][] {
  return Object.entries(parts).sort(([left], [right]) => (left < right ? -1 : 1));
}

/** The hash tells apart paths with one ending, and hides an ending such as .tf from Terraform. */
function nameOf(path: string): string {
  const ending = posix.basename(path).replace(/^\W|[+@]/g, "_");
  return `${ending.slice(0, 40)}-${createHash("sha256").update(path).digest("hex").slice(0, 8)}`;
}
