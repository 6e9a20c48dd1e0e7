import { join } from "node:path";
import { deliveryRules, servicesOf, usesLoader } from "../agent";
import { UserError } from "../errors";
import { Folder } from "../folder";
import { UPGRADE_STEP } from "../protocol";
import { type Frozen, type Group, parseSpec, readSpec, type Spec, type SpecSource } from "../spec";
import { isToken } from "../tokens";
import { factsOf, type Forecast, forecastOf, refuseLosses } from "./consequences";
import { hashOf, MANIFEST, type Manifest, parseManifest, printManifest } from "./manifest";
import { keptVolumesOf, markOf, noticesOf } from "./notices";
import { refuseRename } from "./renaming";
import { type Files, renderGroup } from "./render";
import { refuseHastyRestores } from "./restores";

/** A spec, or the path of a YAML or JSON file that holds one. */
export type SpecOrFile = Spec | string;

export interface GenerateOptions {
  /** The module's folder, which need not exist. */
  readonly out: string;
  /** Only report what would change. Default: false. */
  readonly check?: boolean;
  /** Overwrite files that were edited by hand, or that Berth did not write. Default: false. */
  readonly force?: boolean;
  /** Let the module drop interfaces, Elastic IPs or volumes, or replace volumes, which destroys them. Default: false. */
  readonly allowDestroy?: boolean;
}

export interface GenerateResult extends Forecast {
  /** The files that were written or deleted; with `check`, those that would be. */
  readonly changed: readonly string[];
  /** Whether the plan refuses to destroy a volume or an Elastic IP. */
  readonly protects: boolean;
  /** Whether a plain apply rolls them, or `berth roll` has to. */
  readonly rollsOnApply: boolean;
  /** Whether servers fetch the agent and the scripts from SSM, since user data does not hold them. */
  readonly usesLoader: boolean;
  /** The AWS services that a server must reach, by the names of their VPC endpoints. */
  readonly services: readonly string[];
  /** The volumes that restores have set aside, such as `server a: volume data`. */
  readonly keptVolumes: readonly string[];
  /** Of keys that have no effect, and of a step that the upgrade of this folder needs. */
  readonly notes: readonly string[];
  /** The last three as the command prints them, less what it has said for this folder before. */
  readonly notices: readonly string[];
}

/** The files of the module for a spec, by path. Nothing is written. */
export function renderModule(spec: Frozen<SpecOrFile>): Files {
  return filesOf(groupOf(spec));
}

/** Writes the module for a spec. If it throws, the folder is as it was. */
export function generateModule(spec: Frozen<SpecOrFile>, options: GenerateOptions): GenerateResult {
  const group = groupOf(spec);
  const folder = new Folder(options.out);
  const text = folder.read(MANIFEST)?.toString();
  const before = text === undefined ? undefined : parseManifest(text, join(options.out, MANIFEST));
  const { edits, foreign } = compare(folder, filesOf(group), before);

  if (!options.check) {
    if (before) refuseHastyRestores(before, group);
    if (before && !options.allowDestroy) {
      refuseRename(folder, before, group);
      refuseLosses(before, group);
    }
    if (foreign.length > 0 && !options.force) {
      throw new UserError(
        `These files in ${options.out} were edited by hand, or are not Berth's:\n  ${foreign.join("\n  ")}\n` +
          "Move the edits into the spec or into a file of your own, or add --force to lose them.",
      );
    }
    folder.apply(edits);
  }
  const forecast = forecastOf(before, group);
  const { allowAllAtOnce, maxUnavailable } = group.spec.rollout;
  const rollsOnApply = group.lifecycle === "handover" || allowAllAtOnce || forecast.replaced.length <= maxUnavailable;
  return {
    changed: [...edits.keys()],
    ...forecast,
    protects: group.spec.protect,
    rollsOnApply,
    usesLoader: usesLoader(group),
    services: servicesOf(group),
    keptVolumes: keptVolumesOf(group),
    notes: [...(group.notes ?? []), ...upgradeNotes(before, group)],
    notices: [
      ...noticesOf(group).filter((it) => !before?.notices?.includes(markOf(it))),
      ...upgradeNotes(before, group),
    ],
  };
}

function upgradeNotes(before: Manifest | undefined, { lifecycle }: Group): string[] {
  if (!before || before.madeWith) return [];
  const otherwise =
    lifecycle === "handover"
      ? "Until then the plan refuses this module."
      : "If an outage is acceptable, apply this module with allow_all_at_once instead.";
  return [`Berth 0.1.0 wrote this folder. ${UPGRADE_STEP} ${otherwise}`];
}

function groupOf(spec: Frozen<SpecOrFile>): Group {
  const source: SpecSource = typeof spec === "string" ? readSpec(spec) : { value: spec, folder: ".", locate: () => "" };
  const group = parseSpec(source, [deliveryRules]);
  // Scripts are files in a module, so whatever they hold is text.
  const { prepare, start, stop, stepDown, reload, validate, files, cloudConfig, healthCheck, readyCheck, ...printed } =
    group.spec;
  JSON.stringify(printed, (key, value: unknown) => {
    if (!isToken(key) && !isToken(value)) return value;
    throw new UserError(`${key} holds a CDKTF token, which only a stack can resolve. Use a module variable instead.`);
  });
  return group;
}

function filesOf(group: Group): Files {
  const files = renderGroup(group);
  const hashes = Object.fromEntries([...files].map(([path, content]) => [path, hashOf(content)]));
  return new Map([
    ...files,
    [MANIFEST, printManifest({ ...factsOf(group), notices: noticesOf(group).map(markOf), files: hashes })],
  ]);
}

/** What brings the folder up to date, and the files among those that Berth did not leave as they are now. */
function compare(
  folder: Folder,
  files: Files,
  before?: Manifest,
): { edits: Map<string, string | null>; foreign: string[] } {
  const edits = new Map<string, string | null>();
  const foreign: string[] = [];
  // Deletions go first: where file names ignore case, a renamed server's new file is its old one.
  const orphans = Object.keys(before?.files ?? {}).filter((path) => !files.has(path));
  for (const path of [...orphans, ...files.keys()]) {
    const wanted = files.get(path) ?? null;
    const found = folder.read(path);
    if (wanted === null ? !found : found?.equals(Buffer.from(wanted))) continue;
    edits.set(path, wanted);
    if (found && path !== MANIFEST && hashOf(found) !== before?.files[path]) foreign.push(path);
  }
  return { edits, foreign };
}
