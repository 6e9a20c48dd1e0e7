import { describe, expect, test } from "@jest/globals";
import { join } from "node:path";
import { renderModule, UserError } from "../../src";
import { scratch } from "../support";

const CLEAN = `name: store
instanceType: t3.small
servers: [a, b]
interfaces:
  one: { elasticIp: true }
  two: { elasticIp: true }
volumes:
  data: { sizeGib: 100 }
start: |
  echo one
  echo two
`;

const render = (spec: string | Buffer, others = {}) =>
  renderModule(join(scratch({ "berth.yaml": spec, ...others }), "berth.yaml"));
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");

describe("a spec as people save or type it gives the clean one's module", () => {
  const clean = render(CLEAN);
  test.each([
    ["a BOM", `\ufeff${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["CR", CLEAN.replaceAll("\n", "\r")],
    ["UTF-16 LE", utf16(CLEAN.replaceAll("\n", "\r\n"))],
    ["UTF-16 BE", utf16(CLEAN).swap16()],
    ["anchors", CLEAN.replace("one: {", "one: &eip {").replace("two: { elasticIp: true }", "two: *eip")],
    ["a merge key", CLEAN.replace("one: {", "one: &eip {").replace("two: { elasticIp: true }", "two: { <<: *eip }")],
    ["quoted numbers", CLEAN.replace("100", '"100"')],
    ["yes", CLEAN.replaceAll("true", "yes")],
    ["snake_case keys", CLEAN.replace(/[a-z][A-Z]/g, ([a, b]) => `${a}_${b!.toLowerCase()}`)],
    ["empty values", `${CLEAN}tags:\nretired: ~\n`],
    ["servers as a map of nothing", CLEAN.replace(" [a, b]", "\n  b:\n  a:")],
    ["a document marker", `---\n${CLEAN}...\n`],
  ])("%s", (_, spec) => expect(render(spec)).toEqual(clean));

  test("a script file saved with CRLF and a BOM", () => {
    const spec = CLEAN.replace(/start:.*/s, "start: { file: start.sh }");
    expect(render(spec, { "start.sh": "\ufeffecho one\r\necho two\r\n" })).toEqual(clean);
  });

  test("JSON indented with tabs", () => {
    const spec = { name: "store", instanceType: "t3.small", servers: ["a"] };
    expect(render(JSON.stringify(spec, null, "\t"))).toEqual(renderModule(spec));
  });
});

test("servers named like numbers and booleans keep their names", () => {
  const files = [...render(CLEAN.replace("[a, b]", "[01, no, 1e3, constructor]")).keys()];
  expect(files.filter((file) => file.startsWith("server-"))).toEqual([
    "server-01.tf",
    "server-1e3.tf",
    "server-constructor.tf",
    "server-no.tf",
  ]);
});

const laughs = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"];
for (let level = 1; level < 9; level++) laughs.push(`a${level}: &a${level} [${Array(9).fill(`*a${level - 1}`)}]`);

test.each([
  ["tabs", CLEAN.replace("  one", "\tone"), /berth.yaml:5:1: .*Indent with spaces/],
  ["a duplicate key", `${CLEAN}name: again\n`, /berth.yaml:12:1: .*Keep one of the two/],
  ["one key in two spellings", `${CLEAN}instance_type: t3.large\n`, /instanceType a second time/],
  ["a Markdown fence", `\`\`\`yaml\n${CLEAN}\`\`\`\n`, /^\S+:1:1: This is a Markdown fence/],
  ["a no-break space", CLEAN.replace("name: ", "name:\u00a0"), /^\S+:1:6: This is a no-break space/],
  [
    "a no-break space after a path",
    `${CLEAN}files:\n  /a:\u00a0{ content: a }\n  /b: { content: b }\n`,
    /:13:3: files\["\/a:<no-break space>/,
  ],
  ["nothing", "# soon\n", /is empty/],
  ["a list", "- a\n", /Use a map of keys/],
  ["two documents", `${CLEAN}---\n${CLEAN}`, /file of its own/],
  ["Latin-1", Buffer.from(`${CLEAN}tags: { Owner: Jürgen }\n`, "latin1"), /UTF-8/],
  ["too many bytes", `${CLEAN}#${"x".repeat(1 << 20)}`, /limit of 1 MiB/],
  ["too much nesting", `tags: ${"[".repeat(5000)}${"]".repeat(5000)}`, /nested more than 32/],
  ["too many aliases", laughs.join("\n"), /10000/],
  ["too many servers", CLEAN.replace("a, b", Array.from({ length: 501 }, (_, n) => `s${n}`).join()), /limit of 500/],
])("refuses %s, and names the cause", (_, spec, message) => {
  expect(() => render(spec)).toThrow(UserError);
  expect(() => render(spec)).toThrow(message);
});

const many = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, n) => line(n)).join("\n");

test.each([
  ["60,000 unknown keys", CLEAN + many(60_000, (n) => `word${n}: 1`), "And 59980 more."],
  ["200,000 wrong list items", `${CLEAN}iamPolicyArns: [${"x,".repeat(200_000)}]`, "And 199980 more."],
  ["30,000 unknown servers", `${CLEAN}subnetIds:\n${many(30_000, (n) => `  s${n}: subnet-1`)}`, "more."],
  ["30,000 lines that are no YAML", many(30_000, () => "a: b: c"), "more."],
  [
    "30,000 files",
    `${CLEAN}files:\n${many(30_000, (n) => `  /f${n}: { content: a }`)}`,
    "the limit is 1000. Use fewer.",
  ],
])(
  "refuses %s in a screenful",
  (_, spec, ending) => {
    let message = "";
    try {
      render(spec);
    } catch (error) {
      message = (error as UserError).message;
    }
    expect(message.slice(-ending.length)).toBe(ending);
    expect(message.split("\n").length).toBeLessThanOrEqual(21);
    expect(message.length).toBeLessThan(4000);
  },
  180_000,
);
