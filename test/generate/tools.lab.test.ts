import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { findTool } from "../../scripts/tools";
import { generateModule } from "../../src";
import { Lab } from "../lab";
import { run } from "../support";
import { EVERY_FEATURE } from "../support/every-feature";

let lab: Lab;
beforeAll(async () => void (lab = await Lab.start()));
afterAll(() => lab?.stop());

test.each(Object.entries(EVERY_FEATURE))(
  "the %s module passes fmt, validate, tflint and its own test",
  async (_, spec) => {
    const tf = lab.workspace({});
    generateModule(spec, { out: tf.path("module") });
    const tflint = await run(await findTool("tflint"), ["--no-color"], tf.path("module"));
    expect(tflint).toMatchObject({ code: 0, stdout: "" });
    expect(await tf.run(["fmt", "-check", "-diff", "-recursive", "module"])).toMatchObject({ code: 0, stdout: "" });
    expect(await tf.spawn(["-chdir=module", "init"]).done).toMatchObject({ code: 0 });
    const { stdout } = await tf.spawn(["-chdir=module", "validate", "-json"]).done;
    expect(JSON.parse(stdout).diagnostics).toEqual([]);
    expect(await tf.spawn(["-chdir=module", "test", "-no-color"]).done).toMatchObject({ code: 0, stderr: "" });
    for (const command of ["init", "test"]) {
      const tofu = lab.spawn(await findTool("tofu"), [command, "-no-color"], { cwd: tf.path("module") });
      expect(await tofu.done).toMatchObject({ code: 0, stderr: "" });
    }
  },
);
