/** `npm test`: gets the tools, builds, and runs every suite that this machine can run. Arguments go to jest. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { startNursery } from "../test/lab/moto-nursery";
import { findTool, isOnPath, MissingTool, TOOLS } from "./tools";

const ROOT = resolve(__dirname, "..");
const JEST = require.resolve("jest/bin/jest");
const REPORT = resolve(ROOT, ".cache/test-report.json");

/** The programs that guests are made of, each with its Debian package. */
const GUEST_PROGRAMS = {
  curl: "curl",
  ip: "iproute2",
  unshare: "util-linux",
  losetup: "mount",
  "mkfs.ext4": "e2fsprogs",
  "mkfs.xfs": "xfsprogs",
  pgrep: "procps",
  openssl: "openssl",
  psql: "postgresql-client",
  python3: "python3",
  dnsmasq: "dnsmasq-base",
  mmdebstrap: "mmdebstrap",
  "systemd-nspawn": "systemd-container",
};

/** What the lab lacks here, each with the way to get it. */
async function labNeeds(): Promise<string[]> {
  const needs: string[] = [];
  for (const tool of TOOLS) {
    await findTool(tool).catch((error) => {
      if (!(error instanceof MissingTool)) throw error;
      needs.push(error.message);
    });
  }
  if (needs.length && !isOnPath("micromamba")) {
    needs.push("To get them, install micromamba (https://mamba.readthedocs.io) and run npm test again.");
  }
  return needs;
}

function guestNeeds(): string[] {
  if (process.platform !== "linux") return ["Guests need Linux."];
  if (process.getuid?.() !== 0) return ['Guests need root: sudo env "PATH=$PATH" npm test'];
  const missing = Object.entries(GUEST_PROGRAMS).filter(([program]) => !isOnPath(program));
  if (missing.length) return missing.map(([program, name]) => `${program} is not on PATH: apt-get install ${name}`);
  if (spawnSync("findmnt", ["--types", "cgroup2", "--options", "rw"], { timeout: 30_000 }).status !== 0) {
    return ["Guests with systemd need a writable cgroup2 mount. A container must be privileged."];
  }
  const allowed = spawnSync("unshare", ["--net", "--mount", "true"], { timeout: 30_000 }).status === 0;
  return allowed && existsSync("/dev/loop-control")
    ? []
    : ["Guests need namespaces and loop devices. A container must be privileged."];
}

function modelNeeds(): string[] {
  return isOnPath("spin") && isOnPath("cc")
    ? []
    : ["The model needs Spin and a C compiler: apt-get install spin gcc libc6-dev"];
}

function succeeds(command: string, ...args: string[]): boolean {
  const env = { ...process.env, AWS_EC2_METADATA_DISABLED: "true", CHECKPOINT_DISABLE: "1" };
  return spawnSync(command, args, { cwd: ROOT, env, stdio: "inherit" }).status === 0;
}

function printTotals(): void {
  if (!existsSync(REPORT)) return;
  const report = JSON.parse(readFileSync(REPORT, "utf8"));
  const failed = report.numFailedTests + report.numRuntimeErrorTestSuites;
  console.log(`${report.numPassedTests} passed, ${failed} failed, ${report.numPendingTests} skipped`);
}

async function main(): Promise<boolean> {
  const lab = await labNeeds();
  const needs = {
    unit: [],
    model: modelNeeds(),
    lab,
    guest: [...(lab.length ? ["Guests need the lab's tools."] : []), ...guestNeeds()],
  };
  const suites = Object.entries(needs);
  const skipped = suites
    .filter(([, lacks]) => lacks.length)
    .map(([suite, lacks]) => [`Skipped the ${suite} suite:`, ...lacks].join("\n  "));
  if (skipped.length && process.env.CI === "true") {
    console.error([...skipped, "With CI=true every suite must run."].join("\n"));
    return false;
  }

  // Tests of the command run what a user would: the built files.
  if (!succeeds("npm", "run", "--silent", "build")) return false;
  mkdirSync(dirname(REPORT), { recursive: true });
  rmSync(REPORT, { force: true });
  const projects = suites.filter(([, lacks]) => !lacks.length).map(([suite]) => `--selectProjects=${suite}`);
  // An agent starts curl for every read of metadata, and Debian's takes half as long again to start as this one.
  if (!lab.length) process.env.BERTH_GUEST_CURL = await findTool("curl");
  const nursery = lab.length ? undefined : await startNursery(await findTool("moto"));
  process.env.BERTH_MOTO_NURSERY = nursery?.socket ?? "";
  const passed = succeeds(
    process.execPath,
    JEST,
    ...process.argv.slice(2),
    ...projects,
    "--json",
    `--outputFile=${REPORT}`,
  );
  await nursery?.stop();
  for (const text of skipped) console.log(text);
  printTotals();
  return passed;
}

void main().then((passed) => (process.exitCode = passed ? 0 : 1));
