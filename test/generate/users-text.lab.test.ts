import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { gunzipSync } from "node:zlib";
import { generateModule, ServerGroup, type Spec } from "../../src";
import { attributes, hcl, printBlocks, text } from "../../src/hcl";
import { Lab } from "../lab";
import { scratch, succeed } from "../support";
import { stackFile } from "../support/stack";
import { filesIn } from "../support/user-data";
import { variants } from "../support/thorough";

const MARKS = [
  "${",
  "%{",
  "$${",
  "%%{",
  "$",
  "%",
  "{",
  "}",
  "~}",
  '"',
  "'",
  "`",
  "\\",
  "\\n",
  "\\u0041",
  "#",
  "//",
  "/*",
];
const WORDS = [
  "a",
  " ",
  "=",
  "é",
  "日本",
  "😀",
  "${var.name}",
  "$(reboot)",
  "%{ if true }",
  "<<EOF",
  "{{x}}",
  "&amp;",
  "|",
];
const LINES = ["\n", "\nEOF\n", "\nEOT\n", "\t", "\n--berth-part\n", "\n# note\n", "\u2028"];
const textOf = (units: string[]) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 8 });
const anyText = textOf([...MARKS, ...WORDS, ...LINES]);
const oneLine = textOf([...MARKS, ...WORDS]).map((value) => `<${value}>`);

let lab: Lab;
beforeAll(async () => void (lab = await Lab.start()));
afterAll(() => lab?.stop());

test("Terraform reads 1,000 seeded texts back, as values, as keys and around an interpolation", async () => {
  const texts = fc.sample(anyText, { seed: 1, numRuns: 1000 });
  const value = texts.map((it) => ({
    plain: it,
    keyed: { [it]: 1, other: 2 },
    around: text`${it}${hcl`upper("x")`}${it}`,
  }));
  const tf = lab.workspace({
    "main.tf": printBlocks([{ type: "output", labels: ["texts"], body: attributes({ value }) }]),
  });
  await tf.apply();
  expect((await tf.outputs()).texts).toEqual(
    texts.map((it) => ({ plain: it, keyed: { [it]: 1, other: 2 }, around: `${it}X${it}` })),
  );
  expect(await tf.run(["fmt", "-check", "-diff", "main.tf"])).toMatchObject({ code: 0 });
});

describe.each(variants([1], [2]))("with seed %i the user's text reaches the instance byte for byte", (seed) => {
  const sample = (texts: fc.Arbitrary<string>, numRuns: number, stream: number) =>
    fc.sample(texts, { seed: seed * 10 + stream, numRuns });
  const values = sample(oneLine, 30, 0);
  const tags = Object.fromEntries(sample(oneLine, 30, 1).map((key, index) => [key, values[index]!]));
  const environment = Object.fromEntries(sample(anyText, 40, 2).map((value, index) => [`V${index}`, value]));
  // Terraform would compose this accent in any string of its own.
  const start = `#!/bin/cat\n${sample(anyText, 60, 3).join("")}e\u0301`;
  const prepare = `#!/bin/cat\n${sample(textOf([...MARKS, "\n", "\nEOF\n", " ", "$(reboot)"]), 60, 5).join("")}`;
  const cloudConfig = `#cloud-config\n${sample(anyText, 20, 4).join("")}`;

  test.each(["module", "stack"])("in a %s", async (output) => {
    const net = await lab.network({ cidr: `10.${seed}${output.length}.0.0/16` });
    const name = `${output}${seed}`;
    const spec: Spec = {
      ...{
        name,
        mode: "instance",
        instanceType: "t3.small",
        servers: ["a"],
        tags,
        environment,
        prepare,
        start,
        cloudConfig,
      },
      ...{ amiId: net.images[0], subnetIds: { a: net.subnetIds[0]! } },
    };
    const tf = lab.workspace(
      output === "stack"
        ? { "cdk.tf.json": stackFile((stack) => new ServerGroup(stack, "group", spec)) }
        : { "main.tf": 'module "group" { source = "./group" }' },
    );
    if (output === "module") generateModule(spec, { out: tf.path("group") });
    await tf.apply();

    const [instance] = lab.instances({ "berth:group": name });
    expect(instance!.tags).toMatchObject(tags);
    const userData = Buffer.from(instance!.userData, "base64");
    const files = await filesIn(lab, userData);
    expect(files).toMatchObject({ start, prepare });
    expect(gunzipSync(userData).toString()).toContain(`\n\n${Buffer.from(cloudConfig).toString("base64")}\n--`);

    const print = 'set -a; . ./environment; exec "$0" -p "JSON.stringify(process.env)"';
    const seen = await succeed("bash", ["-c", print, process.execPath], scratch({ environment: files.environment! }));
    expect(JSON.parse(seen)).toMatchObject(environment);
  });
});
