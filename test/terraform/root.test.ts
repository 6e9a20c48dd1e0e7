import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { afterAll, afterEach, describe, expect, test } from "@jest/globals";
import { Terraform } from "../../src/terraform";
import { findRoot, findTerraform } from "../../src/terraform/root";

const top = mkdtempSync(path.join(tmpdir(), "berth-root-"));
const { PATH } = process.env;
afterEach(() => void (process.env.PATH = PATH));
afterAll(() => rmSync(top, { recursive: true }));

function folder(files: Record<string, string>): string {
  const dir = mkdtempSync(path.join(top, "with space-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    writeFileSync(path.join(dir, name), text, { mode: 0o755 });
  }
  return dir;
}

const manifest = (...stacks: string[]) =>
  JSON.stringify({ stacks: Object.fromEntries(stacks.map((it) => [it, { workingDirectory: `stacks/${it}` }])) });

describe("a CDKTF project", () => {
  test("is synthesized by its own CLI, and lends the stack its variable files", async () => {
    const dir = folder({
      "cdktf.json": '\uFEFF{"output": "out"}',
      "b.auto.tfvars": "",
      "terraform.tfvars": "",
      "unused.tfvars": "",
      "out/.keep": "",
      "node_modules/cdktf-cli/bundle/bin/cdktf": `require("fs").writeFileSync("out/manifest.json", '${manifest("prod")}')`,
    });
    expect(await findRoot({ dir })).toEqual({
      dir: path.join(dir, "out/stacks/prod"),
      varFiles: [path.join(dir, "terraform.tfvars"), path.join(dir, "b.auto.tfvars")],
      synthesized: true,
    });
  });

  test("that does not synthesize shows why", async () => {
    const cli = 'console.error("main.ts: no such prop"); process.exit(1)';
    const dir = folder({ "cdktf.json": "{}", "node_modules/cdktf-cli/bundle/bin/cdktf": cli });
    await expect(findRoot({ dir })).rejects.toThrow(/cdktf synth failed.*\nmain.ts: no such prop/);
  });
});

test.each<[Record<string, string>, string | undefined, string]>([
  [{}, undefined, "has no .tf files, no terragrunt.hcl and no cdktf.json"],
  [{ "main.tf": "" }, "prod", "--stack needs a CDKTF project"],
  [{ "cdktf.json": "{" }, undefined, "Could not read"],
  [{ "cdktf.json": "{}" }, undefined, "Run cdktf synth, or drop --skip-synth"],
  [{ "cdktf.json": "{}", "cdktf.out/manifest.json": manifest("a", "b") }, undefined, "has 2 stacks. Pass --stack"],
  [{ "cdktf.json": "{}", "cdktf.out/manifest.json": manifest("a") }, "b", "has no stack named b"],
])("the wrong folder or stack says how to mend it (%#)", async (files, stack, message) => {
  await expect(findRoot({ dir: folder(files), stack, skipSynth: true })).rejects.toThrow(message);
});

describe("the program", () => {
  const choose = (installed: string[], lockFile = "", wanted = "") => {
    process.env.PATH = folder(Object.fromEntries(installed.map((name) => [name, ""])));
    const dir = folder({ ".terraform.lock.hcl": lockFile });
    return path.basename(findTerraform({ dir, varFiles: [], synthesized: false }, wanted));
  };
  const BY_TOFU = 'provider "registry.opentofu.org/hashicorp/aws" {}';

  test("is terraform by default", () => expect(choose(["terraform", "tofu"])).toBe("terraform"));
  test("is tofu if that is all there is", () => expect(choose(["tofu"])).toBe("tofu"));
  test("is tofu if that wrote the lock file", () => expect(choose(["terraform", "tofu"], BY_TOFU)).toBe("tofu"));
  test("is the one asked for", () => expect(choose(["terraform", "tofu"], BY_TOFU, "terraform")).toBe("terraform"));
  test("must exist", () => expect(() => choose(["terraform"], BY_TOFU)).toThrow("Could not find tofu."));
});

test.each([
  [{ var: ["ami_id"] }, "--var takes NAME=VALUE"],
  [{ varFile: ["no-such.tfvars"] }, "--var-file no-such.tfvars does not exist"],
  [{ backendConfig: ["no-such.hcl"] }, "--backend-config no-such.hcl does not exist"],
  [{ dir: path.join(top, "no-such") }, "is not a folder"],
])("%j is refused before anything runs", async (options, message) => {
  await expect(Terraform.open(options)).rejects.toThrow(message);
});
