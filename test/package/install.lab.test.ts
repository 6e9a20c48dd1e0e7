import { beforeAll, describe, expect, test } from "@jest/globals";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, relative } from "node:path";
import { findTool } from "../../scripts/tools";
import { Lab } from "../lab";
import { contentsOf, ROOT, scratch, succeed } from "../support";
import { EVERY_FEATURE } from "../support/every-feature";
import { IS_THOROUGH, variants } from "../support/thorough";

const LOCAL = [".git", ".cache", "node_modules", "cdktf.out"];
const BUILT = ["dist", "cdktn", "command"];
const INSTALL = ["install", "--no-audit", "--no-fund", "--prefer-offline"];
const TSC = join(ROOT, "node_modules/typescript/bin/tsc");
const TIME_LIMIT = 1_500_000;

const sources = { tarball: "", git: "" };
const projects = { tarball: "", git: "" };

function copyWithout(left: readonly string[]): string {
  const copy = scratch();
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !left.includes(relative(ROOT, path)) });
  return copy;
}

beforeAll(async () => {
  const repository = copyWithout([...LOCAL, ...BUILT]);
  const git = (...args: string[]) =>
    succeed("git", ["-c", "user.name=test", "-c", "user.email=test@berth.test", ...args], repository);
  await git("init");
  await git("add", "--all");
  await git("commit", "--message", "Copy");
  sources.git = `git+file://${repository}`;

  // Without the source, npm packs the build that the other tests run, and does not build again.
  const packed = scratch();
  await succeed("npm", ["pack", "--pack-destination", packed], copyWithout([...LOCAL, "src"]));
  sources.tarball = join(packed, readdirSync(packed)[0]!);
}, TIME_LIMIT);

describe.each(variants(["tarball"], ["git"]))("installed from a %s", (source) => {
  const berth = (...args: string[]) =>
    succeed(join(projects[source], "node_modules/.bin/berth"), args, projects[source]);
  beforeAll(async () => {
    projects[source] = scratch({ "package.json": "{}" });
    await succeed("npm", [...INSTALL, sources[source]], projects[source]);
  }, TIME_LIMIT);

  test("it has types, templates, the licence and the schema, and no tests", () => {
    const files = Object.keys(contentsOf(join(projects[source], "node_modules/cdktf-berth")));
    const wanted = [
      "LICENSE",
      "README.md",
      "dist/index.d.ts",
      "cdktn/index.js",
      "schema/spec.schema.json",
      "templates/agent/main.sh",
    ];
    expect(files).toEqual(expect.arrayContaining(wanted));
    expect(files.filter((file) => /^(test|bench|src)\//.test(file))).toEqual([]);
  });

  test("init, generate and check run", async () => {
    await berth("init", "proxy");
    const schema = /\$schema=(.*)/.exec(readFileSync(join(projects[source], "berth.yaml"), "utf8"))![1]!;
    expect(JSON.parse(readFileSync(join(projects[source], schema), "utf8")).title).toBe("Berth spec");
    await berth("generate", "berth.yaml", "--out", "proxy");
    expect(contentsOf(join(projects[source], "proxy"))).toEqual(contentsOf(join(ROOT, "modules-out/proxy")));

    const plan = {
      format_version: "1.2",
      terraform_version: "1.15.5",
      planned_values: {},
      resource_changes: [],
      configuration: {},
    };
    writeFileSync(join(projects[source], "plan.json"), JSON.stringify(plan));
    expect(JSON.parse(await berth("check", "plan.json", "--format", "json")).findings).toEqual([]);
  });

  test("a starter app type-checks and synthesizes", async () => {
    await berth("init", "licence-server", "--cdktf", "--out", "app");
    const app = join(projects[source], "app");
    const options = ["--strict", "--skipLibCheck", "--module", "node16", "--target", "es2022"];
    await succeed(process.execPath, [TSC, ...options, "main.ts"], app);
    await succeed(process.execPath, ["main.js"], app);
    const stack = JSON.parse(readFileSync(join(app, "cdktf.out/stacks/licence-server/cdk.tf.json"), "utf8"));
    expect(stack.resource.aws_instance.licence_server_a.ami).toBe("${var.ami_id}");
  });
});

test(
  "without its peers it takes under 25 MB, carries the licences of what it bundles, and every command runs",
  async () => {
    const project = scratch({ "package.json": "{}", "empty.tfstate": "{}" });
    await succeed("npm", [...INSTALL, "--omit=peer", sources.tarball], project);
    expect(parseInt(await succeed("du", ["-sk", "node_modules"], project)) * 1024).toBeLessThan(25e6);
    const licences = readFileSync(join(project, "node_modules/cdktf-berth/command/LICENSES.txt"), "utf8");
    for (const name of ["cdktf", "@aws-sdk/client-ec2", "handlebars"]) expect(licences).toContain(`\n${name} `);

    const lab = await Lab.start({ sharedProvider: false });
    const bin = join(project, "node_modules/.bin/berth");
    const berth = async (command: string) => (await lab.spawn(bin, command.split(" "), { cwd: project }).done).output;
    try {
      expect(await berth("init cluster")).toContain("Wrote berth.yaml");
      await berth("generate berth.yaml --out cluster");
      expect(contentsOf(join(project, "cluster"))).toEqual(contentsOf(join(ROOT, "modules-out/cluster")));
      expect(await berth("status")).toContain("There is no Berth group in us-east-1");
      expect(await berth("maintain g a")).toContain("There is no Berth group named g");
      expect(await berth("roll")).toContain("has no .tf files");
      expect(await berth("adopt --name g --tag Role=none")).toContain("There is no instance with those tags");
      expect(await berth("check empty.tfstate")).toContain("empty.tfstate");
      expect(await berth("moved cluster --state empty.tfstate")).toContain("This is not Terraform's raw state");
    } finally {
      await lab.stop();
    }
  },
  TIME_LIMIT,
);

if (IS_THOROUGH) {
  test(
    "the steps that init --cdktf prints synthesize a stack",
    async () => {
      const project = scratch();
      const bin = join(projects.tarball, "node_modules/.bin/berth");
      const said = await succeed(bin, ["init", "cluster", "--cdktf", "--network", "--out", "my app"], project);
      await succeed("bash", ["-c", said.split("Next: ")[1]!], project);
      expect(readdirSync(join(project, "my app/cdktf.out/stacks/cluster"))).toContain("cdk.tf.json");
    },
    TIME_LIMIT,
  );
}

const SYNTHESIZE = `
const toolkit = process.argv[2];
const { App, TerraformStack } = require(toolkit);
const { AwsProvider } = require("@" + toolkit + "/provider-aws/lib/provider");
const { ServerGroup } = require(toolkit === "cdktn" ? "cdktf-berth/cdktn" : "cdktf-berth");
const app = new App({ outdir: toolkit + ".out" });
const stack = new TerraformStack(app, "test");
new AwsProvider(stack, "aws");
for (const [id, props] of Object.entries(require("./groups.json"))) new ServerGroup(stack, id, props);
app.synth();
const other = toolkit === "cdktn" ? "cdktf" : "cdktn";
if (Object.keys(require.cache).some((file) => file.includes("node_modules/" + other + "/"))) throw new Error("Loaded " + other);
`;

if (IS_THOROUGH) {
  test(
    "CDK Terrain is not installed by default, and synthesizes the same resources once it is",
    async () => {
      const project = projects.tarball;
      expect(readdirSync(join(project, "node_modules"))).not.toContain("cdktn");
      const node22 = await findTool("node22");
      const env = { PATH: dirname(node22) + delimiter + process.env.PATH };
      await succeed("npm", [...INSTALL, "cdktn@0.24.0", "@cdktn/provider-aws@25.7.0", "constructs@10.6"], project, env);

      const { instance, autoscaling } = EVERY_FEATURE;
      const arn = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/t/1";
      const groups = {
        autoscaling: { ...autoscaling, targetGroupArns: { web: arn } },
        instance: {
          ...instance,
          name: "other",
          amiId: "ami-1",
          subnetIds: { a: "subnet-1", "2-b": "subnet-1", c: "subnet-1" },
          targetGroupArns: { web: arn, api: arn },
          dns: { inner: { ...instance.dns.inner, zoneId: "Z1" } },
          routes: { far: { ...instance.routes.far, routeTableIds: { a: "rtb-1" } } },
        },
      };
      writeFileSync(join(project, "groups.json"), JSON.stringify(groups));
      writeFileSync(join(project, "synthesize.js"), SYNTHESIZE);
      const resourcesOf = async (toolkit: string) => {
        await succeed(node22, ["synthesize.js", toolkit], project);
        const { resource, data, locals } = JSON.parse(
          readFileSync(join(project, `${toolkit}.out/stacks/test/cdk.tf.json`), "utf8"),
        );
        return { resource, data, locals };
      };
      const expected = await resourcesOf("cdktf");
      expect(Object.keys(expected.resource.aws_autoscaling_group)).toHaveLength(3);
      expect(await resourcesOf("cdktn")).toEqual(expected);
    },
    TIME_LIMIT,
  );
}
