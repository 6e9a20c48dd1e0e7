import { spawn } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { StringDecoder } from "node:string_decoder";
import which from "which";
import { messageOf, UserError } from "../errors";

export interface RunOptions {
  readonly cwd: string;
  /** Sends one interrupt, on which Terraform saves its state and releases its lock. */
  readonly signal?: AbortSignal;
  /** Gets each line of standard output as it is written. */
  readonly onLine?: (line: string) => void;
}

export interface RunResult {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

/** Terragrunt would otherwise ask questions, and wrap Terraform's output in lines of its own. */
const AUTOMATION = { TF_IN_AUTOMATION: "1", TG_NON_INTERACTIVE: "true", TG_TF_FORWARD_STDOUT: "true" };

const WINDOWS = process.platform === "win32";

/**
 * Runs a program so that it outlives us. If we were killed and it wrote to a pipe, Terraform would die too, holding the
 * state lock and with resources unrecorded; so it writes to files. It has its own process group because a terminal's
 * Ctrl-C and ours would make two interrupts, on which it quits without saving.
 */
export async function run(program: string, args: readonly string[], options: RunOptions): Promise<RunResult> {
  options.signal?.throwIfAborted();
  const folder = mkdtempSync(path.join(tmpdir(), "berth-run-"));
  const stdout = new OutputFile(path.join(folder, "stdout"), options.onLine);
  const stderr = new OutputFile(path.join(folder, "stderr"));
  const child = spawn(program, args, {
    cwd: options.cwd,
    env: { ...process.env, ...AUTOMATION },
    stdio: ["ignore", stdout.fd, stderr.fd],
    detached: !WINDOWS,
  });
  // A Windows console interrupts the child itself, and kill() there is never gentle.
  const interrupt = (): boolean => WINDOWS || child.kill("SIGINT");
  options.signal?.addEventListener("abort", interrupt);
  const follower = setInterval(() => stdout.read(), 200);
  try {
    const code = await new Promise((resolve, reject) => child.on("close", resolve).on("error", reject));
    return { ok: code === 0, stdout: stdout.read(), stderr: stderr.read() };
  } catch (error) {
    throw new UserError(`Could not run ${program}: ${messageOf(error)}`);
  } finally {
    clearInterval(follower);
    options.signal?.removeEventListener("abort", interrupt);
    closeSync(stdout.fd);
    closeSync(stderr.fd);
    rmSync(folder, { recursive: true, force: true });
  }
}

class OutputFile {
  readonly fd: number;
  private readonly decoder = new StringDecoder();
  private readonly buffer = Buffer.alloc(64 * 1024);
  private text = "";
  private bytesRead = 0;
  private reported = 0;

  constructor(
    file: string,
    private readonly onLine?: (line: string) => void,
  ) {
    this.fd = openSync(file, "a+");
  }

  /** Catches up with the writer, and returns everything so far. */
  read(): string {
    for (let size; (size = readSync(this.fd, this.buffer, { position: this.bytesRead })); this.bytesRead += size) {
      this.text += this.decoder.write(this.buffer.subarray(0, size));
    }
    for (let end; this.onLine && (end = this.text.indexOf("\n", this.reported)) >= 0; this.reported = end + 1) {
      this.onLine(this.text.slice(this.reported, end));
    }
    return this.text;
  }
}

/** The absolute path of a program, given as a path or as a name on PATH. */
export function findProgram(name: string): string | undefined {
  // On Windows, only an .exe can be started without a shell.
  const found = which.sync(name, { nothrow: true, pathExt: ".EXE" });
  return found ? path.resolve(found) : undefined;
}
