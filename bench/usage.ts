import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

export interface Usage {
  seconds: number;
  /** Peak resident memory of the process itself, as Linux last reported it. */
  megabytes: number;
}

export async function measure([file, ...args]: string[], cwd: string, env = process.env): Promise<Usage> {
  const offline = { AWS_EC2_METADATA_DISABLED: "true", CHECKPOINT_DISABLE: "1" };
  const start = performance.now();
  const child = spawn(file!, args, {
    cwd,
    env: { ...env, ...offline },
    stdio: ["ignore", "ignore", "inherit"],
    timeout: 900_000,
  });
  let kilobytes = 0;
  const sampler = setInterval(() => {
    kilobytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1] ?? kilobytes);
  }, 20);
  const [code] = await once(child, "exit").finally(() => clearInterval(sampler));
  if (code !== 0) throw new Error(`${file} ${args.join(" ")} exited with ${code}`);
  return { seconds: (performance.now() - start) / 1000, megabytes: kilobytes / 1024 };
}

export function median(usages: Usage[]): Usage {
  return usages.toSorted((left, right) => left.seconds - right.seconds)[Math.floor(usages.length / 2)]!;
}
