import { join } from "node:path";
import { UserError } from "../errors";
import { Folder } from "../folder";
import { MANIFEST, parseManifest } from "../generate/manifest";

export interface ModuleResource {
  readonly address: string;
  /** It has a `count` or a `for_each`, so it may come to nothing. */
  readonly isOptional: boolean;
}

// The printer starts every block on a line of its own, with these two arguments first.
const RESOURCE = /^resource "(\w+)" "([\w-]+)" \{(\r?\n +(?:count|for_each) )?/gm;

/** The resources in the files that Berth generated into a folder. */
export function resourcesOfModule(path: string): ModuleResource[] {
  const folder = new Folder(path);
  const manifest = folder.read(MANIFEST);
  if (!manifest) {
    throw new UserError(`${path} is not a generated module. Write it first, with: berth generate SPEC --out ${path}`);
  }
  return Object.keys(parseManifest(manifest.toString(), join(path, MANIFEST)).files)
    .filter((file) => /^[^/]+\.tf$/.test(file))
    .flatMap((file) => [...(folder.read(file)?.toString() ?? "").matchAll(RESOURCE)])
    .map(([, type, label, repeats]) => ({ address: `${type}.${label}`, isOptional: repeats !== undefined }));
}
