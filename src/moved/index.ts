import { basename, dirname } from "node:path";
import { nameOf, readBytes } from "../check/input/bytes";
import { parseJson } from "../check/input/parse";
import { UserError } from "../errors";
import { Folder } from "../folder";
import { attributes, comment, Expression, printBlocks } from "../hcl";
import { labelOf } from "../spec/labels";
import { decodeText } from "../text";
import { findGroup, HOW_TO_PULL } from "./stack-resources";
import { type Match, match, type Move } from "./match";
import { resourcesOfModule } from "./module";

export interface MovedOptions {
  /** The stack's raw state: a file, or `-`. */
  readonly state: string;
  /** Ends in `.tf` or `.tf.json`. */
  readonly out: string;
  /** @default the only group in the state */
  readonly group?: string;
  /** The address of the module call. @default module.<the group's name> */
  readonly to?: string;
}

export interface MovedResult extends Match {
  readonly to: string;
}

const MODULE_ADDRESS = /^(\.?\bmodule\.[A-Za-z_][\w-]*(\[(\d+|"[\w .:/@-]*")\])?)+$/;

/** Writes the `moved` blocks from a deployed group to a generated module, unless the module lacks part of it. */
export async function writeMoved(modulePath: string, options: MovedOptions): Promise<MovedResult> {
  if (!/\.tf(\.json)?$/.test(options.out)) {
    throw new UserError(`Terraform would not read ${options.out}. Give --out a name that ends in .tf or .tf.json.`);
  }
  const module = resourcesOfModule(modulePath);
  const source = nameOf(options.state);
  const state = parseJson(decodeText(await readBytes(options.state), source), source, HOW_TO_PULL);
  const group = findGroup(state, options.group);
  const to = options.to ?? `module.${labelOf(group.name)}`;
  if (!to.startsWith("module.") || !MODULE_ADDRESS.test(to)) {
    throw new UserError(`${to} is not the address of a module call. Give --to one such as module.proxy.`);
  }
  if (group.resources.some(({ isDeposed }) => isDeposed)) {
    throw new UserError(
      `${group.name} is in the middle of a roll. Finish it with berth roll, and pull the state again.`,
    );
  }

  const result = match(group, module);
  if (result.lost.length === 0) {
    const moves = result.moves.map((move) => ({ ...move, to: `${to}.${move.to}` }));
    write(options.out, options.out.endsWith(".json") ? asJson(moves) : asHcl(moves));
  }
  return { ...result, to };
}

function asJson(moved: readonly Move[]): string {
  return `${JSON.stringify({ moved }, null, 2)}\n`;
}

function asHcl(moves: readonly Move[]): string {
  const blocks = moves.map(({ from, to }) => ({
    type: "moved",
    body: attributes({ from: new Expression(from), to: new Expression(to) }),
  }));
  const header = comment("Written by berth moved. Delete this file once every workspace has applied it.");
  return `${header}\n\n${printBlocks(blocks)}`;
}

function write(file: string, content: string): void {
  const folder = new Folder(dirname(file));
  if ((folder.read(basename(file))?.toString() ?? content) !== content) {
    throw new UserError(`This would overwrite ${file}. Delete it, or choose another file with --out.`);
  }
  folder.apply(new Map([[basename(file), content]]));
}
