/** Runs ShellCheck on every handwritten shell script, and on the agent and its loader as they are assembled. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { agentWith, loaderFor } from "../src/agent";
import { findTool } from "./tools";

const ASSEMBLED = ".cache/assembled";
const NOT_BY_ITSELF = /^(modules-out|templates\/agent|test\/upgrade\/released)\/|\.hbs$/;

const isScript = (file: string): boolean =>
  file.endsWith(".sh") || /^#!.*\b(ba)?sh\b/.test(readFileSync(file, "latin1").slice(0, 80));

function handwritten(): string[] {
  return execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { encoding: "utf8" })
    .split("\0")
    .filter((file) => file && !NOT_BY_ITSELF.test(file) && existsSync(file) && isScript(file));
}

/** With every optional piece and with none, which between them hold every line. */
function assembled(): string[] {
  rmSync(ASSEMBLED, { recursive: true, force: true });
  mkdirSync(ASSEMBLED, { recursive: true });
  return (["instance", "autoscaling"] as const).flatMap((mode) => {
    const ofService = { secrets: true, reasons: true, keepFailed: true };
    const programs = {
      full: agentWith({
        mode,
        volumes: true,
        targets: true,
        metric: true,
        standby: "running",
        hardFence: true,
        ...ofService,
      }),
      stopped: agentWith({ mode, volumes: true, targets: false, metric: false, standby: "stopped", files: true }),
      bare: agentWith({ mode, volumes: false, targets: false, metric: false, signature: false }),
      loader: loaderFor(mode),
    };
    return Object.entries(programs).map(([name, { source }]) => {
      const file = join(ASSEMBLED, `${mode}-${name}.sh`);
      writeFileSync(file, source);
      return file;
    });
  });
}

async function main(): Promise<void> {
  const { status } = spawnSync(await findTool("shellcheck"), [...handwritten(), ...assembled()], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 2;
});
