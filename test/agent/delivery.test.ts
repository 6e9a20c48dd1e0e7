import { expect, test } from "@jest/globals";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { generateModule, renderModule, type Spec } from "../../src";
import { AGENT_VERSION, PROGRAMS } from "../../src/agent";
import { berth, contentsOf, ROOT, scratch } from "../support";
import { releasedModule } from "../upgrade/releases";
import { noise } from "./noise";

const BASE = { name: "g", instanceType: "t3.small", servers: ["a"] } satisfies Spec;
const LARGEST = { volumes: { d: { sizeGib: 1 } }, targets: { t: { port: 1 } }, alarm: {} } satisfies Partial<Spec>;

const filesOf = (changes: Partial<Spec>) => renderModule({ ...BASE, ...changes });
const documentsOf = (changes: Partial<Spec>) =>
  (filesOf(changes).get("loader.tf") ?? "").match(/^resource "aws_ssm_document"/gm)?.length ?? 0;

/** The start of a frozen module's HCL, which shares few words with the agent. */
function textOfGzipped(bytes: number): string {
  const files = Object.entries(contentsOf(releasedModule("0.2.0/autoscaling"))).filter(([path]) =>
    path.endsWith(".tf"),
  );
  const text = files.map(([, content]) => content).join("");
  let length = bytes;
  while (gzipSync(text.slice(0, length)).length < bytes) length += 100;
  return text.slice(0, length);
}

const INSTANCE = { mode: "instance" } satisfies Partial<Spec>;
const SECRETS = { secrets: { "/etc/a": { ssmParameter: "/a" } } } satisfies Partial<Spec>;
const EVERYTHING_OFFLINE = {
  ...INSTANCE,
  interfaces: { main: {}, back: { elasticIp: true } },
  volumes: { data: { sizeGib: 1, mountPoint: "/data" } },
  targets: LARGEST.targets,
  files: { "/etc/a": { content: "a" } },
  stop: "echo $BERTH_REASON",
} satisfies Partial<Spec>;

test.each<[string, Partial<Spec>, number]>([
  ["an instance group that calls nothing", EVERYTHING_OFFLINE, 0],
  ["the same with 6 KB that hardly compress", { ...EVERYTHING_OFFLINE, start: noise(6 * 1024) }, 0],
  [
    "the same with ordinary text that is 5 KB after gzip",
    { ...EVERYTHING_OFFLINE, start: `cat <<'END'\n${textOfGzipped(5 * 1024)}\nEND` },
    0,
  ],
  ["the same with 10 KB", { ...EVERYTHING_OFFLINE, start: noise(10 * 1024) }, 2],
  ["a long script that compresses well", { ...INSTANCE, start: "echo again\n".repeat(50_000) }, 0],
  ["no script, where the spec asks for the loader", { ...INSTANCE, loader: true }, 1],
  ["an instance group with an alarm", { ...INSTANCE, alarm: {} }, 1],
  ["an instance group with a secret", { ...INSTANCE, ...SECRETS }, 1],
  ["an instance group that steps down", { ...INSTANCE, stepDown: "true" }, 1],
  ["the least autoscaling group", {}, 1],
  ["a file of 100 KB", { ...INSTANCE, files: { "/etc/a": { content: noise(100_000) } } }, 3],
  ["250 KB", { prepare: noise(200_000), start: noise(50_000, "start") }, 6],
  [
    "6 KB of cloud-config and environment",
    { cloudConfig: `#cloud-config\n${noise(3072)}`, environment: { A: noise(3072) } },
    1,
  ],
  ["a cloud-config of 8.5 KB", { cloudConfig: `#cloud-config\n${noise(8500)}` }, 1],
])("the documents for %s", (_, changes, documents) => {
  expect(documentsOf(changes)).toBe(documents);
});

test.each<[string, Partial<Spec>, string[]]>([
  ["the least instance group", INSTANCE, [PROGRAMS.offline.source]],
  ["one with every feature that calls nothing", EVERYTHING_OFFLINE, [PROGRAMS.offline.source]],
  ["one with large scripts", { ...INSTANCE, start: noise(20_000) }, [PROGRAMS.full.source, PROGRAMS.loader.source]],
  ["the least autoscaling group", {}, [PROGRAMS.full.source, PROGRAMS.loader.source]],
  ["one with a spare", { ...LARGEST, ...SECRETS, standby: "running" }, [PROGRAMS.full.source, PROGRAMS.loader.source]],
])("%s gets the release's programs byte for byte", (_, changes, programs) => {
  const files = filesOf(changes);
  expect(["attach-eni.sh", "loader.sh"].flatMap((path) => files.get(path) ?? [])).toEqual(programs);
});

test("the changelog gives the version and the checksum of each program", () => {
  const changelog = readFileSync(join(ROOT, "CHANGELOG.md"), "utf8");

  expect(changelog).toContain(`The agent is version ${AGENT_VERSION}.`);
  for (const { source } of Object.values(PROGRAMS)) {
    expect(source).toContain(`\nVERSION=${AGENT_VERSION}\n`);
    expect(changelog).toContain(createHash("sha256").update(source).digest("hex"));
  }
});

test("the offline agent names no function of the full one", () => {
  const functionsOf = (text: string) => [...text.matchAll(/^([\w:]+)\(\)/gm)].map(([, name]) => name!);
  const { offline, full } = PROGRAMS;
  const lacking = functionsOf(full.sent).filter((name) => !functionsOf(offline.sent).includes(name));
  const called = lacking.filter((name) =>
    new RegExp(`(^|&&|\\|\\|?|if|!) *${name}\\b(?![=\\[])`, "m").test(offline.sent),
  );

  expect(lacking).toContain("is_joining");
  expect(called).toEqual([]);
});

test.each<[string, Partial<Spec>, RegExp]>([
  ["scripts over the limit", { start: "true", stop: noise(400_000) }, /^stop: The scripts are \d+ bytes .* 256 KB/],
  ["a cloud-config too long", { cloudConfig: `#cloud-config\n${noise(20_000)}` }, /^cloudConfig: User data would/],
  ["an environment too long", { environment: { A: noise(20_000) }, start: noise(30_000) }, /^environment: User data/],
  [
    "no loader where one is needed",
    { ...INSTANCE, loader: false, start: noise(20_000) },
    /^loader: .* Remove this key/,
  ],
  ["no loader in autoscaling mode", { loader: false }, /^loader: With mode: autoscaling .* reach the SSM API/],
  ["no loader beside an alarm", { ...INSTANCE, loader: false, alarm: {} }, /^loader: With alarm /],
])("refuses %s", (_, changes, message) => {
  expect(() => filesOf(changes)).toThrow(message);
});

test("berth generate says that a group needs the loader, and what its servers must reach", async () => {
  const spec = { ...BASE, ...LARGEST };
  const folder = scratch({
    "small.json": JSON.stringify({ ...BASE, ...INSTANCE }),
    "large.json": JSON.stringify({ ...spec, start: noise(20_000) }),
  });
  expect((await berth(folder, "generate", "small.json", "--out", "small")).stdout).not.toMatch(/loader|ssm/i);
  expect((await berth(folder, "generate", "large.json", "--out", "large")).stdout).toMatch(
    /uses the loader[^]*: ssm, ec2, autoscaling, elasticloadbalancing, monitoring\.$/m,
  );
});

test("a group that comes to fit again loses the loader's files", () => {
  const out = scratch();
  expect(generateModule({ ...BASE, ...INSTANCE, start: noise(20_000) }, { out })).toMatchObject({ usesLoader: true });
  expect(generateModule({ ...BASE, ...INSTANCE, start: "true" }, { out })).toMatchObject({
    usesLoader: false,
    replaced: ["a"],
  });
  expect(Object.keys(contentsOf(out)).filter((path) => path.includes("loader"))).toEqual([]);
});
