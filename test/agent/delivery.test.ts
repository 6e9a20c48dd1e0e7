import { expect, test } from "@jest/globals";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { generateModule, renderModule, type Spec } from "../../src";
import { berth, contentsOf, ROOT, scratch } from "../support";
import { noise } from "./noise";

const BASE = { name: "g", instanceType: "t3.small", servers: ["a"] } satisfies Spec;
const LARGEST = { volumes: { d: { sizeGib: 1 } }, targets: { t: { port: 1 } }, alarm: {} } satisfies Partial<Spec>;

const filesOf = (changes: Partial<Spec>) => renderModule({ ...BASE, ...changes });
const documentsOf = (changes: Partial<Spec>) =>
  (filesOf(changes).get("loader.tf") ?? "").match(/^resource "aws_ssm_document"/gm)?.length ?? 0;

test.each(["licence-server", "nat", "proxy"])("the example %s stays inline", (name) => {
  const files = renderModule(join(ROOT, "examples", `${name}.yaml`));
  expect([...files.keys()].filter((path) => /loader|\.min\./.test(path))).toEqual([]);
  expect([...files.values()].join()).not.toContain("ssm:GetDocument");
});

test.each<[string, Partial<Spec>, number]>([
  ["a small script beside a target", { targets: LARGEST.targets, start: noise(800) }, 0],
  ["a script that only a smaller agent has room for", { start: noise(1800) }, 0],
  ["the same beside the largest agent", { ...LARGEST, start: noise(1800) }, 1],
  ["a small file", { files: { "/etc/a": { content: "a" } } }, 0],
  ["a file of 100 KB", { mode: "instance", files: { "/etc/a": { content: noise(100_000) } } }, 2],
  ["a long script that compresses well", { mode: "instance", start: "echo again\n".repeat(50_000) }, 0],
  ["no script, where the spec asks for the loader", { loader: true }, 1],
  ["100 KB", { mode: "instance", prepare: noise(100_000) }, 2],
  ["250 KB", { prepare: noise(200_000), start: noise(50_000, "start") }, 5],
])("the documents for %s", (_, changes, documents) => {
  expect(documentsOf(changes)).toBe(documents);
});

test.each<[string, Partial<Spec>, Record<string, boolean>]>([
  ["a short script", { start: "true" }, { "attach-eni.sh": true }],
  ["a script that fits only without it", { start: noise(1900) }, { "attach-eni.sh": false }],
  ["the same with the loader", { start: noise(2250), loader: true }, { "attach-eni.sh": true, "loader.sh": true }],
  [
    "an environment that fills user data",
    { environment: { A: noise(8500) } },
    { "attach-eni.sh": true, "loader.sh": false },
  ],
])("the signature for an old curl, beside %s", (_, changes, signs) => {
  const programs = [...filesOf(changes)].filter(([path]) => /^(attach-eni|loader)\.sh$/.test(path));
  expect(Object.fromEntries(programs.map(([path, text]) => [path, text.includes("hmac()")]))).toEqual(signs);
});

// A little more than fitted beside the agent of 0.1.0, in each place that user data has for the user's text.
test.each<[string, Partial<Spec>]>([
  ["a cloud-config in instance mode", { mode: "instance", cloudConfig: `#cloud-config\n${noise(11_200)}` }],
  ["an environment in instance mode", { mode: "instance", environment: { A: noise(11_200) } }],
  ["a cloud-config in autoscaling mode", { cloudConfig: `#cloud-config\n${noise(8500)}` }],
])("%s that nearly filled user data still generates", (_, changes) => {
  expect(documentsOf(changes)).toBe(1);
});

test.each<[string, Partial<Spec>, RegExp]>([
  ["scripts over the limit", { start: "true", stop: noise(400_000) }, /^stop: The scripts are \d+ bytes .* 256 KB/],
  ["a cloud-config too long", { cloudConfig: `#cloud-config\n${noise(20_000)}` }, /^cloudConfig: User data would/],
  ["an environment too long", { environment: { A: noise(20_000) }, start: noise(30_000) }, /^environment: User data/],
  ["no loader where one is needed", { loader: false, start: noise(20_000) }, /^loader: .* Remove this key/],
])("refuses %s", (_, changes, message) => {
  expect(() => filesOf(changes)).toThrow(message);
});

test("berth generate says that a group needs the loader, and what its servers must reach", async () => {
  const spec = { ...BASE, ...LARGEST };
  const folder = scratch({
    "small.json": JSON.stringify(BASE),
    "large.json": JSON.stringify({ ...spec, start: noise(20_000) }),
  });
  expect((await berth(folder, "generate", "small.json", "--out", "small")).stdout).not.toMatch(/loader|ssm/i);
  expect((await berth(folder, "generate", "large.json", "--out", "large")).stdout).toMatch(
    /uses the loader[^]*: ssm, ec2, autoscaling, elasticloadbalancing, monitoring\.$/m,
  );
});

test("berth generate says that an old curl goes without a signature, until the loader makes room for one", async () => {
  const folder = scratch({
    "tight.yaml": `name: g\ninstanceType: t3.small\nservers: [a]\nstart: ${JSON.stringify(noise(1900))}\n`,
    "small.json": JSON.stringify(BASE),
  });
  const generate = async (spec: string) => (await berth(folder, "generate", spec, "--out", `${spec}.out`)).stdout;

  expect(await generate("tight.yaml")).toMatch(/curl before 7\.86 .* set loader: true/);
  expect(await generate("small.json")).not.toContain("curl");
  appendFileSync(join(folder, "tight.yaml"), "loader: true\n");
  expect(await generate("tight.yaml")).not.toContain("curl");
});

test("a group that comes to fit again loses the loader's files", () => {
  const out = scratch();
  expect(generateModule({ ...BASE, start: noise(20_000) }, { out })).toMatchObject({ usesLoader: true });
  expect(generateModule({ ...BASE, start: "true" }, { out })).toMatchObject({ usesLoader: false, replaced: ["a"] });
  expect(Object.keys(contentsOf(out)).filter((path) => path.includes("loader"))).toEqual([]);
});
