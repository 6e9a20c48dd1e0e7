// berth generate beside cdktf synth --hcl, and how generate and terraform plan grow with the number of servers.
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { findTool } from "../scripts/tools";
import { Lab } from "../test/lab";
import { measure, median, type Usage } from "./usage";

const ROOT = resolve(__dirname, "..");
const RUNS = 5;
const SIZES = [2, 20, 200];
const folder = mkdtempSync(join(tmpdir(), "berth-bench-"));

function specOf(count: number, mode: string, subnetId = "subnet-1", amiId = "ami-1") {
  const servers = Array.from({ length: count }, (_, index) => `s${index}`);
  const subnetIds = Object.fromEntries(servers.map((name) => [name, subnetId]));
  const parts = { interfaces: { main: { elasticIp: true } }, volumes: { data: { sizeGib: 10, mountPoint: "/data" } } };
  return { name: "bench", mode, instanceType: "t3.small", amiId, servers, subnetIds, ...parts };
}

function generate(spec: object, out: string): Promise<Usage> {
  rmSync(out, { recursive: true, force: true });
  writeFileSync(join(folder, "spec.json"), JSON.stringify(spec));
  return measure([process.execPath, join(ROOT, "dist/cli/main.js"), "generate", "spec.json", "--out", out], folder);
}

// The fastest app that CDKTF allows: plain JavaScript, importing only the bindings that it needs.
const APP = `
const { App, TerraformStack } = require("cdktf");
const { AwsProvider } = require("@cdktf/provider-aws/lib/provider");
const app = new App();
const stack = new TerraformStack(app, "bench");
new AwsProvider(stack, "aws");
new (require(${JSON.stringify(ROOT)}).ServerGroup)(stack, "bench", require("./spec.json"));
app.synth();`;

async function besideSynth(): Promise<void> {
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "app.js"), APP);
  writeFileSync(
    join(folder, "cdktf.json"),
    JSON.stringify({ language: "typescript", app: "node app.js", sendCrashReports: "false" }),
  );
  // cdktf asks Terraform for its version.
  const env = {
    ...process.env,
    PATH: dirname(await findTool("terraform")) + delimiter + process.env.PATH,
    TF_CLI_CONFIG_FILE: "/dev/null",
  };
  const [ours, theirs]: [Usage[], Usage[]] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    ours.push(await generate(specOf(3, "autoscaling"), join(folder, "module")));
    theirs.push(await measure([join(ROOT, "node_modules/.bin/cdktf"), "synth", "--hcl"], folder, env));
  }
  if (!readFileSync(join(folder, "cdktf.out/stacks/bench/cdk.tf"), "utf8").includes("aws_autoscaling_group")) {
    throw new Error("cdktf synth wrote no group.");
  }
  const [berth, cdktf] = [median(ours).seconds, median(theirs).seconds];
  console.log("| Three servers | Seconds | Ratio |\n| --- | --- | --- |");
  console.log(`| \`cdktf synth --hcl\` | ${cdktf.toFixed(2)} | 1 |`);
  console.log(`| \`berth generate\` | ${berth.toFixed(2)} | ${(berth / cdktf).toFixed(2)} |\n`);
}

async function growth(): Promise<void> {
  // A user has none of the lab's savings: a provider that is already running, and Go tuned for a busy machine.
  const lab = await Lab.start({ sharedProvider: false });
  const env = { ...lab.env, GOGC: undefined, GOMAXPROCS: undefined };
  try {
    const { subnetIds, images } = await lab.network();
    const rows = new Map<string, Usage[]>();
    const note = (row: string, usage: Usage) => rows.set(row, [...(rows.get(row) ?? []), usage]);
    for (const count of SIZES) {
      for (const mode of ["autoscaling", "instance"]) {
        const tf = lab.workspace({ "main.tf": 'module "bench" { source = "./bench" }' });
        note(
          `\`berth generate\`, ${mode}`,
          await generate(specOf(count, mode, subnetIds[0], images[0]), tf.path("bench")),
        );
        await measure([lab.tools.terraform, "init"], tf.dir, env);
        note(`\`terraform plan\`, ${mode}`, await measure([lab.tools.terraform, "plan"], tf.dir, env));
      }
    }
    console.log(`| | ${SIZES.map((count) => `${count} servers`).join(" | ")} | Time | Memory |`);
    console.log(`|${" --- |".repeat(SIZES.length + 3)}`);
    for (const [row, usages] of rows) {
      const shown = usages.map(({ seconds, megabytes }) => `${seconds.toFixed(1)} s, ${megabytes.toFixed(0)} MB`);
      const [small, large] = usages.slice(-2);
      const ratios = [large!.seconds / small!.seconds, large!.megabytes / small!.megabytes];
      console.log(`| ${[row, ...shown, ...ratios.map((it) => `${it.toFixed(1)}×`)].join(" | ")} |`);
    }
  } finally {
    await lab.stop();
  }
}

void besideSynth()
  .then(growth)
  .finally(() => rmSync(folder, { recursive: true }));
