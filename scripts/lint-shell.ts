/** Runs ShellCheck on every handwritten shell script, and on the agents and their loader as they are assembled, and Ruff on all Python. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PROGRAMS } from "../src/agent";
import { findTool, type Tool } from "./tools";

const ASSEMBLED = ".cache/assembled";
const NOT_BY_ITSELF = /^(modules-out|templates\/agent|test\/upgrade\/released)\/|\.hbs$/;

const isScript = (file: string): boolean =>
  file.endsWith(".sh") || /^#!.*\b(ba)?sh\b/.test(readFileSync(file, "latin1").slice(0, 80));

function handwritten(): string[] {
  return execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { encoding: "utf8" })
    .split("\0")
    .filter((file) => file && !NOT_BY_ITSELF.test(file) && existsSync(file) && isScript(file));
}

function assembled(): string[] {
  rmSync(ASSEMBLED, { recursive: true, force: true });
  mkdirSync(ASSEMBLED, { recursive: true });
  return Object.entries(PROGRAMS).map(([name, { source }]) => {
    const file = join(ASSEMBLED, `${name}.sh`);
    writeFileSync(file, source);
    return file;
  });
}

async function main(): Promise<void> {
  const python = ["--no-cache", "--target-version=py39", "--line-length=120", "templates/agent", "test/lab"];
  const runs: [Tool, string[]][] = [
    ["shellcheck", [...handwritten(), ...assembled()]],
    ["ruff", ["check", ...python]],
    ["ruff", ["format", "--diff", "--quiet", ...python]],
  ];
  for (const [tool, args] of runs) {
    if (spawnSync(await findTool(tool), args, { stdio: "inherit" }).status !== 0) process.exitCode = 1;
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 2;
});
