/** Finds the programs that the tests need: on PATH if the version fits, else pinned from conda-forge in .cache. */
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import which from "which";

export const CACHE = resolve(__dirname, "../.cache/tools");

interface Pin {
  /** conda-forge packages; the first one's version is the one that a copy on PATH must have. */
  packages: string[];
  /** Relative to a prefix, whose `bin` may be on PATH. */
  file: string;
  /** Prints the version. Left out, the file's path tells it. */
  versionArgs?: string[];
}

const program = (file: string, ...packages: string[]): Pin => ({
  packages,
  file: `bin/${file}`,
  versionArgs: ["--version"],
});

const provider = (name: string, version: string): Pin => ({
  packages: [`terraform-provider-${name}=${version}`],
  file: `plugins/registry.terraform.io/hashicorp/${name}/${version}`,
});

const PINS = {
  terraform: program("terraform", "terraform=1.15.5"),
  "terraform-oldest": program("terraform", "terraform=1.5.7"),
  tofu: program("tofu", "opentofu=1.11.5"),
  terragrunt: { packages: ["terragrunt=1.0.6"], file: "bin/terragrunt" },
  tflint: program("tflint", "tflint=0.62.1"),
  shellcheck: program("shellcheck", "shellcheck=0.11.0"),
  ruff: program("ruff", "ruff=0.14"),
  actionlint: program("actionlint", "actionlint=1.7.12"),
  curl: program("curl", "curl=8.11"),
  "python-oldest": program("python3", "python=3.9"),
  node22: program("node", "nodejs=22"),
  moto: { packages: ["moto=5.1.22", "flask", "flask-cors"], file: "bin/moto_server" },
  aws: provider("aws", "6.46.0"),
  "aws-oldest": provider("aws", "6.25.0"),
  time: provider("time", "0.14.0"),
  "time-oldest": provider("time", "0.13.1"),
} satisfies Record<string, Pin>;

export type Tool = keyof typeof PINS;
export const TOOLS = Object.keys(PINS) as Tool[];

/** Terraform and its providers. The prebuilt CDKTF bindings pin the oldest providers. */
const SETS = {
  main: ["terraform", "aws", "time"],
  oldest: ["terraform-oldest", "aws-oldest", "time-oldest"],
  cdktf: ["terraform", "aws-oldest", "time-oldest"],
  tofu: ["tofu", "aws", "time"],
} satisfies Record<string, [Tool, Tool, Tool]>;

export type ToolSet = keyof typeof SETS;

export interface Tools {
  terraform: string;
  moto: string;
  awsProvider: string;
  /** For `filesystem_mirror`. */
  mirror: string;
}

export class MissingTool extends Error {}

const run = promisify(execFile);
export const isOnPath = (program: string): boolean => which.sync(program, { nothrow: true }) !== null;

/** Where a copy may be. A provider is not a program on PATH, but lies beside a `bin` that is. */
function candidatesOf(pin: Pin): readonly string[] {
  if (pin.file.startsWith("bin/")) return which.sync(basename(pin.file), { all: true, nothrow: true }) ?? [];
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((bin) => join(dirname(bin), pin.file));
}

/** The Python that a script's first line names. */
export function pythonOf(script: string): string {
  return /^#!(\S+)/.exec(readFileSync(script, "utf8"))?.[1] ?? "python3";
}

async function fits(pin: Pin, path: string): Promise<boolean> {
  if (!existsSync(path)) return false;
  const version = pin.packages[0]!.split("=")[1]!;
  const options = { timeout: 120_000, env: { PATH: process.env.PATH, CHECKPOINT_DISABLE: "1" } };
  const prints = async (file: string, args: string[]) => {
    const { stdout } = await run(file, args, options).catch(() => ({ stdout: "" }));
    return /\d+\.\d+\.\d+/.exec(stdout)?.[0].concat(".").startsWith(`${version}.`) ?? false;
  };
  if (pin.versionArgs) return prints(path, pin.versionArgs);
  if (pin !== PINS.moto) return true;
  // moto_server has no --version.
  return prints(pythonOf(path), ["-c", "import flask_cors, importlib.metadata as m; print(m.version('moto'))"]);
}

async function install(name: string, pin: Pin): Promise<string> {
  const prefix = join(CACHE, "conda", name);
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "--channel",
    "conda-forge",
    ...pin.packages,
  ];
  // A provider's package would bring a Terraform of its own.
  if (pin.file.startsWith("plugins/")) args.push("--no-deps");
  if (!isOnPath("micromamba")) {
    throw new MissingTool(`${pin.packages[0]} is not on PATH, and neither is micromamba, which would install it`);
  }
  process.stderr.write(`Installing ${pin.packages[0]} into .cache/tools\n`);
  rmSync(prefix, { recursive: true, force: true });
  await run("micromamba", args, { timeout: 1_200_000 }).catch((error) => {
    throw new MissingTool(`micromamba could not install ${pin.packages[0]}: ${error.stderr || error.message}`);
  });
  return join(prefix, pin.file);
}

/** The path of a program, or of a provider's version folder. What it finds is remembered in .cache/tools/found. */
export async function findTool(tool: Tool): Promise<string> {
  const pin: Pin = PINS[tool];
  const name = pin.packages[0]!.replace("=", "-");
  const note = join(CACHE, "found", name);
  const known = existsSync(note) && readFileSync(note, "utf8");
  if (known && existsSync(known)) return known;

  let path: string | undefined;
  for (const candidate of candidatesOf(pin)) {
    if (!path && (await fits(pin, candidate))) path = candidate;
  }
  path ??= await install(name, pin);
  mkdirSync(dirname(note), { recursive: true });
  writeFileSync(note, path);
  return path;
}

export async function findTools(set: ToolSet): Promise<Tools> {
  const [terraform, aws, time] = SETS[set];
  const providers = { aws: await findTool(aws), time: await findTool(time) };
  const [platform] = readdirSync(providers.aws) as [string];
  return {
    terraform: await findTool(terraform),
    moto: await findTool("moto"),
    awsProvider: join(providers.aws, platform, readdirSync(join(providers.aws, platform))[0]!),
    mirror: linkMirror(set, providers, platform),
  };
}

/** Terraform follows a link to a provider's file but not to its version folder. OpenTofu looks under its own host. */
function linkMirror(set: ToolSet, providers: Record<string, string>, platform: string): string {
  const mirror = join(CACHE, "mirrors", set);
  for (const [name, folder] of Object.entries(providers)) {
    const source = join(folder, platform, readdirSync(join(folder, platform))[0]!);
    for (const host of ["registry.terraform.io", "registry.opentofu.org"]) {
      const link = join(mirror, host, "hashicorp", source.slice(source.lastIndexOf(`/${name}/`)));
      if (existsSync(link) && realpathSync(link) === realpathSync(source)) continue;
      mkdirSync(dirname(link), { recursive: true });
      // Renamed into place, since two test files may get here at once.
      const draft = join(CACHE, `link-${process.pid}`);
      symlinkSync(source, draft);
      renameSync(draft, link);
    }
  }
  return mirror;
}
