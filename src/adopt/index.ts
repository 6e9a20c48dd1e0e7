import { join } from "node:path";
import { type AwsOptions, connect } from "../aws";
import { UserError } from "../errors";
import { Folder } from "../folder";
import { SpecError } from "../spec";
import { GROUP_NAME } from "../spec/fields";
import { type Adoption, planAdoption } from "./adoption";
import { filesOf, REPORT_FILE } from "./files";
import { requireFit } from "./fit";
import { nameServers } from "./names";
import { NAME_RULE, parseSelection, selectInstances } from "./select";
import { survey } from "./survey";

export interface AdoptOptions extends AwsOptions {
  /** The group's name. */
  readonly name: string;
  /** `KEY=VALUE`. An instance must have them all. */
  readonly tag?: readonly string[];
  /** The root module's folder. @default the group's name */
  readonly out?: string;
}

/** Reads running instances, and writes a root module that takes them over. Resolves to the report. */
export async function adopt(instances: readonly string[], options: AdoptOptions): Promise<string> {
  const { name, out = name } = options;
  if (!GROUP_NAME.test(name)) throw new UserError(`${name} cannot name a group. ${NAME_RULE}`);
  const selection = parseSelection(instances, options.tag ?? []);
  const folder = new Folder(out);

  const aws = await connect(options);
  const found = await survey(aws, await selectInstances(aws, selection));
  requireFit(found);
  const adoption = planAdoption(name, nameServers(found, name, selection.ids));
  const files = render(adoption, aws.region);

  const taken = [...files.keys()].find((path) => folder.read(path));
  if (taken) throw new UserError(`This would overwrite ${join(out, taken)}. Choose a new folder with --out.`);
  folder.apply(files);
  return `Wrote ${out}. Nothing in AWS was changed. This report is also in ${REPORT_FILE}.\n\n${files.get(REPORT_FILE)}`;
}

function render(adoption: Adoption, region: string): Map<string, string> {
  try {
    return filesOf(adoption, region);
  } catch (error) {
    if (!(error instanceof SpecError)) throw error;
    throw new UserError(`No valid spec describes these instances, so nothing was written.\n${error.message}`);
  }
}
