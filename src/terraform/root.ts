import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { messageOf, UserError } from "../errors";
import { decodeText } from "../text";
import { findProgram, run } from "./process";

export interface RootOptions {
  /**
   * A root module, a Terragrunt unit or a CDKTF project.
   * @default - the current directory
   */
  readonly dir?: string;
  /** @default - the project's only stack */
  readonly stack?: string;
  /** Use the stack as it was last synthesized. */
  readonly skipSynth?: boolean;
}

/** The folder in which Terraform runs. */
export interface Root {
  readonly dir: string;
  /** Variable files that `cdktf deploy` would pass, since they lie outside the stack's folder. */
  readonly varFiles: readonly string[];
  readonly synthesized: boolean;
  /** It has a terragrunt.hcl. */
  readonly isUnit?: boolean;
}

export async function findRoot(options: RootOptions, signal?: AbortSignal): Promise<Root> {
  const dir = path.resolve(options.dir ?? ".");
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UserError(`${dir} is not a folder. Pass the folder in which you run terraform or cdktf as --dir.`);
  }
  const files = readdirSync(dir).sort();
  if (files.includes("cdktf.json")) {
    const varFiles = [
      ...files.filter((file) => /^terraform\.tfvars(\.json)?$/.test(file)),
      ...files.filter((file) => /\.auto\.tfvars(\.json)?$/.test(file)),
    ].map((file) => path.join(dir, file));
    if (!options.skipSynth) await synthesize(dir, signal);
    return { dir: stackFolder(dir, options.stack), varFiles, synthesized: true };
  }
  if (options.stack) {
    throw new UserError(`--stack needs a CDKTF project, but ${dir} has no cdktf.json. Pass the project as --dir.`);
  }
  const hasTerraform = files.some((file) => /\.(tf|tofu)(\.json)?$/.test(file));
  const hasUnit = files.some((file) => /^terragrunt\.hcl(\.json)?$/.test(file));
  if (!hasTerraform && !hasUnit) {
    const fix = "Run this in your root module, or pass --dir.";
    throw new UserError(`${dir} has no .tf files, no terragrunt.hcl and no cdktf.json. ${fix}`);
  }
  return { dir, varFiles: [], synthesized: false, isUnit: hasUnit && (!hasTerraform || !!findProgram("terragrunt")) };
}

async function synthesize(project: string, signal?: AbortSignal): Promise<void> {
  const [program, ...args] = cdktfCommand(project);
  const { ok, stdout, stderr } = await run(program, [...args, "synth"], { cwd: project, signal });
  signal?.throwIfAborted();
  if (!ok) throw new UserError(`cdktf synth failed in ${project}:\n${`${stdout}\n${stderr}`.trim()}`);
}

/** The project's own CLI, else the one on PATH. */
function cdktfCommand(project: string): [string, ...string[]] {
  for (const name of ["cdktf", "cdktn"]) {
    const folders = createRequire(path.join(project, "cdktf.json")).resolve.paths(name) ?? [];
    const local = folders.map((folder) => path.join(folder, `${name}-cli/bundle/bin/${name}`)).find(existsSync);
    if (local) return [process.execPath, local];
  }
  const global = findProgram("cdktf") ?? findProgram("cdktn");
  if (global) return [global];
  throw new UserError("cdktf is not installed. Install cdktf-cli, or synthesize the stack and pass --skip-synth.");
}

function stackFolder(project: string, wanted?: string): string {
  const { output = "cdktf.out" } = readJson<{ output?: string }>(path.join(project, "cdktf.json"));
  const manifest = path.resolve(project, output, "manifest.json");
  if (!existsSync(manifest)) throw new UserError(`${manifest} does not exist. Run cdktf synth, or drop --skip-synth.`);

  const { stacks = {} } = readJson<{ stacks?: Record<string, { workingDirectory: string }> }>(manifest);
  const names = Object.keys(stacks);
  const stack = stacks[wanted ?? (names.length === 1 ? names.join() : "")];
  if (stack) return path.resolve(path.dirname(manifest), stack.workingDirectory);
  const fault = wanted ? `has no stack named ${wanted}` : `has ${names.length} stacks`;
  throw new UserError(`The project ${fault}. Pass --stack with one of: ${names.join(", ")}.`);
}

function readJson<Shape>(file: string): Shape {
  try {
    return JSON.parse(decodeText(readFileSync(file), file)) as Shape;
  } catch (error) {
    throw new UserError(`Could not read ${file}: ${messageOf(error)}`);
  }
}

/** The program that was asked for, else the one that initialized this root, else whichever is installed. */
export function findTerraform(root: Root, asked?: string): string {
  const wanted = asked ?? (root.isUnit ? "terragrunt" : process.env.TERRAFORM_BINARY_NAME);
  const lockFile = path.join(root.dir, ".terraform.lock.hcl");
  const usesTofu = existsSync(lockFile) && readFileSync(lockFile, "utf8").includes("registry.opentofu.org");
  const names = wanted ? [wanted] : usesTofu ? ["tofu"] : ["terraform", "tofu"];
  const program = names.map(findProgram).find(Boolean);
  if (program) return program;
  throw new UserError(`Could not find ${names.join(" or ")}. Put it on PATH, or pass its path as --terraform.`);
}
