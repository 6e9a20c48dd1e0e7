import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const ROOT = resolve(__dirname, "../..");
export const OFFLINE = { AWS_EC2_METADATA_DISABLED: "true", CHECKPOINT_DISABLE: "1" };

const folders: string[] = [];
// A benchmark imports this too, and has no jest around it.
globalThis.afterAll?.(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })), 300_000);

/** A folder outside the checkout, which goes when the test file ends. */
export function scratch(files: Record<string, string | Buffer> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "berth-test-"));
  folders.push(folder);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export function contentsOf(folder: string): Record<string, string> {
  const paths = (readdirSync(folder, { recursive: true }) as string[]).sort();
  const files = paths.filter((path) => statSync(join(folder, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path), "utf8")]));
}

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

export function run(file: string, args: string[], cwd: string, env: NodeJS.ProcessEnv = {}): Promise<Outcome> {
  const options = { cwd, env: { ...process.env, ...OFFLINE, ...env }, timeout: 900_000, maxBuffer: 1 << 28 };
  return new Promise((done) => {
    execFile(file, args, options, (error, stdout, stderr) => {
      done({ code: error ? (typeof error.code === "number" ? error.code : -1) : 0, stdout, stderr });
    });
  });
}

/** Resolves to the output, and throws it if the program fails. */
export async function succeed(...command: Parameters<typeof run>): Promise<string> {
  const { code, stdout, stderr } = await run(...command);
  if (code !== 0) throw new Error(`${command[0]} ${command[1].join(" ")} exited with ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

/** Runs the built command. */
export function berth(cwd: string, ...args: string[]): Promise<Outcome> {
  return run(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], cwd);
}
