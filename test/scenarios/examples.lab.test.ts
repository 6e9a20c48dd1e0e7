/** The committed modules of the examples, under the tools that a reviewer would run and in the lab. */
import { cpSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { findTool } from "../../scripts/tools";
import type { Workspace } from "../lab";
import { variants } from "../support/thorough";
import { Deployment, moduleCall, subnetsFor, useLab, viewServer } from "./deployment";
import { EXAMPLES, inputsOf, moduleOf, specOf } from "./examples";

const shared = useLab();

function workspaceWith(example: string): Workspace {
  const tf = shared.lab.workspace();
  cpSync(moduleOf(example), tf.path("group"), { recursive: true });
  return tf;
}

describe.each(EXAMPLES)("%s", (example) => {
  test.each(variants(["terraform-oldest", "tofu"], ["terraform"]))(
    "passes %s fmt and validate without a warning",
    async (tool) => {
      const { lab } = shared;
      const cwd = workspaceWith(example).path("group");
      const run = async (...args: string[]) => lab.spawn(await findTool(tool), args, { cwd }).done;

      expect(await run("fmt", "-check", "-diff", "-recursive")).toMatchObject({ code: 0, output: "" });
      expect(await run("init", "-no-color")).toMatchObject({ code: 0, stderr: "" });
      expect(JSON.parse((await run("validate", "-json")).stdout)).toMatchObject({ valid: true, diagnostics: [] });
    },
  );

  test.each(variants(["terraform"], ["tofu"]))("passes its own test under %s, which calls no API", async (tool) => {
    const { lab } = shared;
    const cwd = workspaceWith(example).path("group");
    const run = async (...args: string[]) => lab.spawn(await findTool(tool), args, { cwd }).done;
    const span = lab.mark();

    expect(await run("init")).toMatchObject({ code: 0 });
    expect(await run("test", "-no-color")).toMatchObject({ code: 0, output: expect.stringContaining("2 passed") });
    // The servers of the examples before this one still run.
    expect(span.calls.filter(({ caller }) => !lab.world.instances.has(caller!))).toEqual([]);
    expect(await run("-chdir=example", "init")).toMatchObject({ code: 0 });
    expect(JSON.parse((await run("-chdir=example", "validate", "-json")).stdout)).toMatchObject({ diagnostics: [] });
  });

  test("passes tflint", async () => {
    const { lab } = shared;
    const cwd = workspaceWith(example).path("group");
    // The recommended rules, and those of the others that a module can meet.
    const rules = [
      "documented_outputs",
      "documented_variables",
      "naming_convention",
      "comment_syntax",
      "standard_module_structure",
      "unused_required_providers",
    ];
    const args = ["--no-color", ...rules.map((rule) => `--enable-rule=terraform_${rule}`)];

    expect(await lab.spawn(await findTool("tflint"), args, { cwd }).done).toMatchObject({ code: 0, output: "" });
  });

  test("applies, plans empty afterwards, and refuses to destroy what it protects", async () => {
    const { lab, net } = shared;
    const { servers } = specOf(example);
    const inputs = await inputsOf(example, lab, net);
    const tf = workspaceWith(example).write({ "main.tf": moduleCall("group", inputs) });

    const { output } = await tf.apply();

    expect(output).not.toContain("Warning:");
    expect(servers.filter((server) => viewServer(lab, example, server).whole)).toEqual(servers);
    expect((await tf.plan()).changes).toEqual({});
    expect((await tf.tryPlan({ args: ["-destroy"] })).stderr).toContain("Instance cannot be destroyed");
  });
});

describe("with the source/destination check off on a primary interface", () => {
  test.each(variants<[string, object]>([["alone", {}]], [["beside a secondary", { inside: {} }]]))(
    "%s, the check is really off and plans stay empty, also after a replacement",
    async (title, others) => {
      const { lab, net } = shared;
      const name = `router-${title.split(" ")[0]}`;
      const interfaces = { main: { sourceDestCheck: false }, ...others };
      const inputs = { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) };
      const group = new Deployment(
        lab,
        { name, mode: "instance", instanceType: "t3.small", servers: ["a"], interfaces },
        inputs,
      );

      for (const image of net.images.slice(0, 2)) {
        await group.set({ ami_id: image }).tf.apply();

        const [primary] = lab.interfaces({ "berth:group": name, "berth:interface": "main" });
        expect(primary).toMatchObject({ sourceDestCheck: false, attachment: { deviceIndex: 0 } });
        expect(await group.changes()).toEqual({});
      }
    },
  );
});
