import { join } from "node:path";
import { UserError } from "../errors";
import { Folder } from "../folder";
import { GROUP_NAME } from "../spec/fields";
import { renderTemplate } from "../template";
import { appFiles } from "./app";
import { type Starter, STARTERS } from "./starters";

export interface InitOptions {
  readonly out: string;
  readonly name?: string;
  readonly cdktf?: boolean;
  readonly network?: boolean;
  readonly force?: boolean;
}

const SPEC_FILE = "berth.yaml";
const SCHEMA = "node_modules/cdktf-berth/schema/spec.schema.json";

export function starterSpec(
  starter: Starter,
  { name = starter as string, network = false, schema = SCHEMA } = {},
): string {
  if (!GROUP_NAME.test(name)) {
    throw new UserError(
      "That name cannot be used. Use up to 32 letters, digits, - and _, starting with a letter or digit.",
    );
  }
  // Some names, such as null, mean something else to YAML unless they are in quotes.
  const scalar = /^(null|true|false|\d.*)$/i.test(name) ? `"${name}"` : name;
  const body = renderTemplate(`init/${starter}.yaml`, {
    name: scalar,
    path: name,
    network,
  }).trimEnd();
  return renderTemplate("init/spec.yaml", { schema, body, network, zones: STARTERS[starter].zones });
}

/** Writes a starter, which is the user's from then on. Returns the paths of its files. */
export function init(starter: Starter, options: InitOptions): string[] {
  const spec = starterSpec(starter, options);
  const files = options.cdktf ? appFiles(spec) : new Map([[SPEC_FILE, spec]]);
  const folder = new Folder(options.out);
  // A project that exists has its own dependencies and ignores.
  for (const path of ["package.json", ".gitignore"]) if (files.has(path) && folder.read(path)) files.delete(path);

  const taken = [...files.keys()].filter((path) => folder.read(path)).map((path) => join(options.out, path));
  if (taken.length > 0 && !options.force) {
    throw new UserError(`This would overwrite ${taken.join(", ")}. Choose another folder with --out, or add --force.`);
  }
  folder.apply(files);
  return [...files.keys()].map((path) => join(options.out, path));
}
