// `npm run bench [-- NAME...]`: runs the benchmarks one after another, each of which prints Markdown tables.
import { spawnSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";

const BENCHMARKS = [
  "generate",
  "check",
  "handover",
  "roll",
  "balancer",
  "instance-mode",
  "failed-launch",
  "crash",
  "in-place",
  "postgres",
];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : BENCHMARKS;

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node.js ${process.version}`);
for (const name of chosen) {
  console.log(`\n## ${name}\n`);
  if (!BENCHMARKS.includes(name)) throw new Error(`There is no such benchmark. Use one of: ${BENCHMARKS.join(", ")}.`);
  const script = join(__dirname, `${name}.ts`);
  const { status } = spawnSync(process.execPath, ["--import", "tsx", script], { stdio: "inherit", timeout: 3_600_000 });
  if (status !== 0) process.exitCode = 1;
}
