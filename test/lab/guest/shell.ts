import { spawn } from "node:child_process";

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export interface Result {
  code: number;
  output: string;
}

/** Runs a command with none of this process's environment. A timeout shows as code -1. */
export function tryRun(command: string[], env: Record<string, string> = {}, timeoutMs = 120_000): Promise<Result> {
  return new Promise((resolve, reject) => {
    const child = spawn(command[0], command.slice(1), {
      env: { PATH: SYSTEM_PATH, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    let output = "";
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      resolve({ code: -1, output });
    }, timeoutMs);
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (text) => (output += text));
    child.on("error", reject).on("close", (code) => {
      clearTimeout(timer);
      resolve({ code: code ?? -1, output });
    });
  });
}

/** The output, without its last line break. */
export function succeeded({ code, output }: Result, what: string): string {
  if (code !== 0) throw new Error(`exit ${code} from: ${what}\n${output}`);
  return output.replace(/\n$/, "");
}

export async function run(...command: string[]): Promise<string> {
  return succeeded(await tryRun(command), command.join(" "));
}

/** Runs tasks one after another. */
export class Queue {
  private last: Promise<unknown> = Promise.resolve();

  add<T>(task: () => Promise<T>): Promise<T> {
    const result = this.last.then(task);
    this.last = result.catch(() => {});
    return result;
  }
}
