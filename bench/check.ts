/**
 * Times `berth check` against Node reading and parsing the same file, as whole processes. Needs `npm run build`.
 * The plans are made of the recorded ones, copied with fresh ids until they have the wanted size.
 */
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { asForEach, asModules } from "../test/check/support/enlarge";
import { recordingOf } from "../test/check/support/recordings";
import { RULE_IDS, runsOfRule } from "../test/check/support/runs";
import { sample } from "../test/check/support/samples";

const BERTH = process.env.BERTH_BIN ?? join(__dirname, "../dist/cli/main.js");
const ROUNDS = 5;
const SIZES = [1_000, 10_000];

const everyCase = RULE_IDS.flatMap(runsOfRule).map((run) => recordingOf(run).plan);
const PLANS = {
  "every recorded case, each in a module of its own": (size: number) => asModules(everyCase, size),
  "one for_each module, every server replaced": (size: number) =>
    asForEach(sample("mounted-volume-detached").plan, size),
  "one for_each module, every server in conflict": (size: number) => asForEach(sample("interface-held").plan, size),
};

interface Cost {
  readonly seconds: number;
  readonly megabytes: number;
}

const dir = mkdtempSync(join(tmpdir(), "berth-bench-"));
const [planFile, probe] = [join(dir, "plan.json"), join(dir, "probe.cjs")];

function costOf(...args: string[]): Cost {
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, ["--require", probe, ...args], {
    stdio: ["ignore", "ignore", "pipe"],
    timeout: 300_000,
  });
  if (status !== 0) throw new Error(`${args.join(" ")} failed: ${stderr}`);
  return { seconds: (performance.now() - start) / 1000, megabytes: Number(stderr) / 1024 };
}

/** The least of each, since other work on the machine only ever adds. */
const best = (costs: Cost[]): Cost => ({
  seconds: Math.min(...costs.map(({ seconds }) => seconds)),
  megabytes: Math.min(...costs.map(({ megabytes }) => megabytes)),
});

function compare(): string[] {
  const rounds = Array.from({ length: ROUNDS }, () => ({
    parse: costOf("-e", 'JSON.parse(fs.readFileSync(process.argv[1], "utf8"))', planFile),
    check: costOf(BERTH, "check", planFile, "--fail-on", "never"),
  }));
  const [parse, check] = [best(rounds.map((it) => it.parse)), best(rounds.map((it) => it.check))];
  const show = ({ seconds, megabytes }: Cost): string => `${seconds.toFixed(2)} s, ${megabytes.toFixed(0)} MB`;
  const ratios = [check.seconds / parse.seconds, check.megabytes / parse.megabytes];
  return [show(parse), show(check), ...ratios.map((ratio) => `${ratio.toFixed(1)}x`)];
}

try {
  writeFileSync(probe, 'process.on("exit", () => console.error(process.resourceUsage().maxRSS));');
  console.log("| Plan | Resources | File | Read and parse | `berth check` | Time | Memory |");
  console.log("| --- | --- | --- | --- | --- | --- | --- |");
  for (const [title, build] of Object.entries(PLANS)) {
    for (const size of SIZES) {
      const plan = build(size);
      writeFileSync(planFile, JSON.stringify(plan));
      const file = `${(statSync(planFile).size / 1e6).toFixed(0)} MB`;
      console.log(`| ${[title, plan.resource_changes.length, file, ...compare()].join(" | ")} |`);
    }
  }
} finally {
  rmSync(dir, { recursive: true, force: true });
}
