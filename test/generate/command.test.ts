import { expect, test } from "@jest/globals";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../package.json";
import { berth, contentsOf, scratch } from "../support";

test("init, generate and --check work together", async () => {
  const folder = scratch();
  expect(await berth(folder, "init", "cluster", "--name", "01", "--network")).toMatchObject({ code: 0 });
  const generate = ["generate", "berth.yaml", "--out", "module"];
  expect(await berth(folder, ...generate, "--check")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("main.tf"),
  });
  expect(existsSync(join(folder, "module"))).toBe(false);
  expect(await berth(folder, ...generate)).toMatchObject({ code: 0, stderr: "" });
  expect(await berth(folder, ...generate, "--check")).toMatchObject({ code: 0, stdout: "module is current.\n" });
  expect(contentsOf(folder)["module/variables.tf"]).toContain('"01"');
});

test("init overwrites nothing", async () => {
  const folder = scratch({ "berth.yaml": "mine" });
  expect(await berth(folder, "init")).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
  expect(contentsOf(folder)).toEqual({ "berth.yaml": "mine" });
});

test("a bad spec gets every problem with its line, exit 2 and no output", async () => {
  const lines = [
    "name: g",
    "instanceType: t3.nano",
    "servers: [a]",
    "volums: {}",
    "interfaces:",
    "  x: { elasticIp: maybe }",
    "  y: {}",
  ];
  const folder = scratch({ "berth.yaml": lines.join("\n") });
  const { code, stderr } = await berth(folder, "generate", "berth.yaml", "--out", "module");
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^berth.yaml:2:1: instanceType: t3.nano holds 2 network interfaces/),
    'berth.yaml:4:1: volums: Unknown key. Did you mean "volumes"?',
    'berth.yaml:6:8: interfaces.x.elasticIp: Found "maybe". Use true or false.',
  ]);
  expect([code, Object.keys(contentsOf(folder))]).toEqual([2, ["berth.yaml"]]);
});

test("a wrong call exits with 2, and --help and --version with 0", async () => {
  const folder = scratch();
  expect(await berth(folder, "generate", "x.yaml")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--out"),
  });
  expect(await berth(folder, "genrate")).toMatchObject({ code: 2, stderr: expect.stringContaining("generate?") });
  expect(await berth(folder, "--help")).toMatchObject({ code: 0, stdout: expect.stringContaining("Examples:") });
  expect(await berth(folder, "--version")).toMatchObject({ code: 0, stdout: `${version}\n` });
});

test.each([
  ["drain_seconds: 30", true],
  ["drainSeconds: 30\ntargets: { web: { port: 80 } }", false],
  ["", false],
])("generate with %j says that nothing drains: %s", async (keys, says) => {
  const folder = scratch({ "berth.yaml": `name: g\ninstanceType: t3.small\nservers: [a]\n${keys}\n` });
  const { code, stdout } = await berth(folder, "generate", "berth.yaml", "--out", "module");
  expect({ code, says: stdout.includes("drainSeconds has no effect without targets") }).toEqual({ code: 0, says });
});

test("generate gives a standing notice once, and again when it changes", async () => {
  const spec = "name: g\ninstanceType: t3.small\nservers: [a]\n";
  const folder = scratch();
  const noticeAfter = async (keys: string) => {
    writeFileSync(join(folder, "berth.yaml"), spec + keys);
    return /VPC endpoints: (.*)\./.exec((await berth(folder, "generate", "berth.yaml", "--out", "m")).stdout)?.[1];
  };

  expect([await noticeAfter(""), await noticeAfter("start: x"), await noticeAfter("alarm: {}")]).toEqual([
    "ssm, ec2, autoscaling",
    undefined,
    "ssm, ec2, autoscaling, monitoring",
  ]);
});
