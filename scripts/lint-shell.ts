/** Runs ShellCheck on every shell script that is neither generated nor a Handlebars template. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { findTool } from "./tools";

const isScript = (file: string): boolean =>
  file.endsWith(".sh") || /^#!.*\b(ba)?sh\b/.test(readFileSync(file, "latin1").slice(0, 80));

async function main(): Promise<void> {
  const shellcheck = await findTool("shellcheck");
  const scripts = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    encoding: "utf8",
  })
    .split("\0")
    .filter((file) => file && !/^modules-out\/|\.hbs$/.test(file) && existsSync(file) && isScript(file));
  const isPiece = (file: string) => file.startsWith("templates/agent/");
  const runs = [
    scripts.filter((file) => !isPiece(file)),
    // The pieces of the agent are joined into one script, so a variable that looks unused is read by another piece.
    ["--exclude=SC2034", ...scripts.filter(isPiece)],
  ].map((args) => spawnSync(shellcheck, args, { stdio: "inherit" }));
  if (runs.some(({ status }) => status !== 0)) process.exitCode = 1;
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 2;
});
