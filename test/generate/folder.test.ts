import { afterEach, beforeEach, describe, expect, jest, test } from "@jest/globals";
import fs, { appendFileSync, existsSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateModule, renderModule, type Spec } from "../../src";
import { contentsOf, scratch } from "../support";

const SPEC = { name: "g", instanceType: "t3.small", servers: ["a", "b"], start: "true" } satisfies Spec;

let out: string;
let before: Record<string, string>;
const generate = (changes: Partial<Spec> = {}, options = {}) =>
  generateModule({ ...SPEC, ...changes }, { out, ...options });

beforeEach(() => {
  out = join(scratch(), "modules/g");
  generate();
  before = contentsOf(out);
});
afterEach(() => void jest.restoreAllMocks());

test("writes what renderModule returns, and touches nothing the second time", () => {
  expect(before).toEqual(Object.fromEntries(renderModule(SPEC)));
  const { ino } = statSync(join(out, "main.tf"));
  expect(generate().changed).toEqual([]);
  expect(statSync(join(out, "main.tf")).ino).toBe(ino);
});

test("rendering makes no folder, which a read-only install would refuse and a second run would race for", () => {
  const { existsSync: exists } = fs;
  jest.spyOn(fs, "existsSync").mockImplementation((path) => !String(path).endsWith("stacks") && exists(path));
  const mkdir = jest.spyOn(fs, "mkdirSync").mockReturnValue(undefined);
  renderModule(SPEC);
  expect(mkdir.mock.calls).toEqual([]);
});

test("keeps a hand edit unless forced", () => {
  appendFileSync(join(out, "main.tf"), "# mine\n");
  const edited = contentsOf(out);
  expect(() => generate({ keyName: "ops" })).toThrow(/edited by hand.*main\.tf.*--force/s);
  expect(contentsOf(out)).toEqual(edited);
  generate({}, { force: true });
  expect(contentsOf(out)).toEqual(before);
});

test("removes its own leftovers, but no edited one and no file of the user's", () => {
  writeFileSync(join(out, "extra.tf"), "# mine\n");
  appendFileSync(join(out, "scripts/start"), "# mine\n");
  expect(() => generate({ start: undefined })).toThrow(/scripts\/start/);
  generate({ start: undefined }, { force: true });
  expect([existsSync(join(out, "extra.tf")), existsSync(join(out, "scripts/start"))]).toEqual([true, false]);
});

test("does not overwrite a module that it never wrote", () => {
  out = scratch({ "main.tf": "# theirs\n" });
  expect(() => generate()).toThrow(/not Berth's/);
  expect(contentsOf(out)).toEqual({ "main.tf": "# theirs\n" });
});

test("check reports a stale, edited or missing file and writes nothing", () => {
  expect(generate({ keyName: "ops" }, { check: true }).changed).toContain("server-a.tf");
  expect(contentsOf(out)).toEqual(before);
  appendFileSync(join(out, "main.tf"), "\n");
  rmSync(join(out, "iam.tf"));
  expect(generate({}, { check: true }).changed).toEqual(["iam.tf", "main.tf"]);
});

test.each([1, 2, 5])("a failure at move %i leaves the folder as it was", (failing) => {
  const rename = fs.renameSync;
  let moves = 0;
  jest.spyOn(fs, "renameSync").mockImplementation((from, to) => {
    if (++moves === failing) throw new Error("EIO");
    rename(from, to);
  });
  const names = readdirSync(out);
  expect(() => generate({ keyName: "ops", servers: ["a", "b", "c"] })).toThrow(/EIO. Nothing was changed/);
  expect([contentsOf(out), readdirSync(out)]).toEqual([before, names]);
});

test("never writes through a link, even when forced", () => {
  const elsewhere = scratch({ start: "theirs" });
  rmSync(join(out, "scripts"), { recursive: true });
  symlinkSync(elsewhere, join(out, "scripts"));
  expect(() => generate({}, { force: true })).toThrow(/is a link/);
  expect(contentsOf(elsewhere)).toEqual({ start: "theirs" });
});

test("refuses a manifest that leads outside the folder, or is from a newer release", () => {
  const manifest = JSON.parse(before[".berth.json"]!);
  writeFileSync(join(out, ".berth.json"), JSON.stringify({ ...manifest, files: { "../x": "0" } }));
  expect(() => generate({}, { force: true })).toThrow(/damaged/);
  writeFileSync(join(out, ".berth.json"), JSON.stringify({ ...manifest, format: 2 }));
  expect(() => generate()).toThrow(/newer Berth/);
});

describe("says what the next apply will do", () => {
  test.each<[string, Partial<Spec>, string[]]>([
    ["a script", { start: "false" }, ["a", "b"]],
    ["one server's type", { servers: { a: {}, b: { instanceType: "t3.large" } } }, ["b"]],
    ["a new interface", { interfaces: { main: {}, more: {} } }, ["a", "b"]],
    ["tags and rules", { tags: { x: "y" }, ingress: [{ port: 1, members: true }] }, []],
    ["a new server", { servers: ["a", "aa", "b"] }, []],
    ["a retirement", { servers: ["a"], retired: ["b"] }, []],
    ["the budget", { rollout: { maxUnavailable: 2 } }, []],
  ])("%s", (_, changes, replaced) => expect(generate(changes).replaced).toEqual(replaced));

  test.each([false, true])("an apply may take down every server if allowAllAtOnce says so: %s", (allowAllAtOnce) => {
    const pinned = { interfaces: { main: { deviceIndex: 0 } }, rollout: { allowAllAtOnce } };
    expect(generate(pinned)).toMatchObject({ replaced: ["a", "b"], rollsOnApply: allowAllAtOnce });
  });

  test("dropping a name needs allowDestroy, which force does not imply", () => {
    expect(() => generate({ servers: ["a"] }, { force: true })).toThrow(/server b: interface main.*retired/s);
    expect(contentsOf(out)).toEqual(before);
    generate({ servers: ["a"] }, { allowDestroy: true });
    expect(existsSync(join(out, "server-b.tf"))).toBe(false);
  });

  test("a switch of mode goes through retired", () => {
    expect(() => generate({ mode: "instance" })).toThrow(/retired/);
    generate({ servers: [], retired: ["a", "b"] });
    expect(generate({ mode: "instance" }).replaced).toEqual([]);
  });
});

test("a module excludes the provider release that gives up on a launch too early", () => {
  const files = renderModule({ name: "g", instanceType: "t3.small", servers: ["a"] });
  expect(files.get("versions.tf")).toContain('version = ">= 6.25, != 6.32.0"');
});
