// The built command, as a pipeline runs it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Lab, type Result, type Workspace } from "../lab";
import { filesOf, stageOf, type ApplyStep } from "./support/case";
import { runsOfRule } from "./support/runs";

const BERTH = join(__dirname, "../../dist/cli/main.js");
const BUNDLE = join(__dirname, "../../command");

describe.each(["main", "tofu"] as const)("with the %s tools", (tools) => {
  let lab: Lab;
  let workspace: Workspace;

  const shell = (line: string, cwd = workspace.dir): Promise<Result> =>
    lab.spawn("sh", ["-c", `berth() { "$NODE" "$BERTH" "$@"; }; ${line}`], {
      cwd,
      env: { NODE: process.execPath, BERTH, TERRAFORM_BINARY_NAME: lab.tools.terraform },
    }).done;

  beforeAll(async () => {
    lab = await Lab.start({ tools });
    const inherited = runsOfRule("name-taken").find(({ title }) => title.includes("inherits"))!.case;
    const filesAt = (step: ApplyStep) => filesOf(inherited.hcl(stageOf(step, false, "web")));
    workspace = lab.workspace(filesAt("first"));
    await workspace.apply();
    const { file, json } = await workspace.write(filesAt("checked")).plan();
    writeFileSync(workspace.path("tfplan"), readFileSync(file));
    workspace.write({ "plan.json": JSON.stringify(json) });
  });

  afterAll(() => lab?.stop());

  test.each([
    ["by name", "berth check tfplan"],
    ["from standard input", "cat tfplan | berth check -"],
    ["from another folder", 'here=$PWD; cd /; berth check "$here/tfplan"'],
  ])("a saved plan is read %s, and brings its own state", async (_, line) => {
    const { code, stdout, stderr } = await shell(`${line} --format json`);
    expect([code, stderr]).toEqual([1, ""]);
    expect(JSON.parse(stdout).findings).toMatchObject([
      {
        rule: "name-taken",
        address: "aws_lb_target_group.web",
        message: expect.stringContaining("It inherits create_before_destroy from terraform_data.consumer"),
      },
    ]);
  });

  test("JSON comes down a pipe, and the exit code follows --fail-on", async () => {
    expect(await shell("cat plan.json | berth check -")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("likely"),
    });
    expect(await shell("berth check plan.json --fail-on never")).toMatchObject({ code: 0 });
  });

  test.each([
    ["berth check terraform.tfstate", "is a state file"],
    ["berth check plan.json --format yaml", "Allowed choices"],
    ["berth check - --state - < plan.json", "Only one input"],
    ["head -c 2000 tfplan | berth check -", "cut off"],
    ["berth check tfplan --terraform no-such-program", "Could not find no-such-program"],
    ["berth check tfplan --terraform false", "pass them as --terraform and --dir"],
  ])("%s could not run", async (line, cause) => {
    expect(await shell(line)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  });

  test("it loads neither cdktf nor the AWS SDK", async () => {
    // V8 lists there every script that it has run.
    await shell("export NODE_V8_COVERAGE=$PWD/ran; berth check tfplan");
    const ran = readdirSync(workspace.path("ran")).map((file) => readFileSync(workspace.path(`ran/${file}`), "utf8"));
    const chunks = readdirSync(BUNDLE).filter((file) => file.endsWith(".mjs"));
    const loaded = chunks.filter((file) => ran.join().includes(`/command/${file}`));
    const holds = (text: string) => (file: string) => readFileSync(join(BUNDLE, file), "utf8").includes(text);

    expect(loaded.filter(holds("name-taken"))).toHaveLength(1);
    for (const mark of ["jsii.rtti", "AWS4-HMAC-SHA256"]) {
      expect(chunks.filter(holds(mark))).not.toEqual([]);
      expect(loaded.filter(holds(mark))).toEqual([]);
    }
  });
});
