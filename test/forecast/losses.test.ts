import { describe, expect, test } from "@jest/globals";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { generateModule, type Spec } from "../../src";
import { berth, contentsOf, ROOT, scratch } from "../support";
import { changesOf, type Patch, patched, startsOf } from "./changes";
import { MADE_UP } from "./surroundings";

const STARTS = startsOf("instance", MADE_UP);
const NEW_KEY = { volumes: { data: { kmsKeyArn: MADE_UP.keyArns[1] } } };
const GIVEN_ADDRESS = { a: { interfaces: { main: { eipAllocationId: "eipalloc-1" } } }, b: {}, c: {} };

function generated(spec: Spec): string {
  const out = scratch();
  generateModule(spec, { out });
  return out;
}

const CHANGES = changesOf(MADE_UP).filter(({ layouts }) => layouts.includes("instance"));

test.each(CHANGES.filter(({ destroyed }) => destroyed))("$title is refused", ({ from, patch, destroyed }) => {
  const out = generated(STARTS[from]);
  const before = contentsOf(out);
  const spec = patched(STARTS[from], patch);
  expect(generateModule(spec, { out, check: true }).destroyed).toEqual(destroyed);
  expect(() => generateModule(spec, { out, force: true })).toThrow(
    new RegExp(`${destroyed![0]}.*--allow-destroy`, "s"),
  );
  expect(contentsOf(out)).toEqual(before);
});

test.each(CHANGES.filter((it) => it.replacedInterfaces))("$title is only reported", (change) => {
  const out = generated(STARTS[change.from]);
  const { replacedInterfaces } = generateModule(patched(STARTS[change.from], change.patch), { out });
  expect(replacedInterfaces).toEqual(change.replacedInterfaces);
});

test("a protected volume's key is refused too, and named beside what left the spec", () => {
  const spec = { ...STARTS.disks, protect: true };
  const changed = patched(spec, [NEW_KEY, { volumes: { log: undefined } }]);
  expect(() => generateModule(changed, { out: generated(spec) })).toThrow(/volume log\n.*volume data \(kmsKeyArn\)/s);
});

test("the command says what it was allowed to destroy, and which interfaces it replaces", async () => {
  const out = generated(STARTS.disks);
  const spec = patched(STARTS.disks, [NEW_KEY, { subnetIds: { a: "subnet-2" } }]);
  const folder = scratch({ "berth.json": JSON.stringify(spec) });
  expect(await berth(folder, "generate", "berth.json", "--out", out)).toMatchObject({ code: 2 });
  const { code, stdout } = await berth(folder, "generate", "berth.json", "--out", out, "--allow-destroy");
  expect(code).toBe(0);
  expect(stdout).toMatch(/replaces these interfaces.*:\n {2}server a: interface main\n/);
  expect(stdout).toMatch(/destroys these volumes for good.* unless .*already.*:\n {2}server a: volume data\n/);
});

test("the command is sure only of the loss of what left the spec", async () => {
  const out = generated(patched(STARTS.disks, { volumes: { data: { encrypted: false, kmsKeyArn: undefined } } }));
  const folder = scratch({ "berth.json": JSON.stringify(patched(STARTS.disks, { volumes: { log: undefined } })) });
  const { stdout } = await berth(folder, "generate", "berth.json", "--out", out, "--allow-destroy");
  expect(stdout).toMatch(
    /destroys these for good:\n( {2}server \w: volume log\n)+It .* unless .*:\n {2}server a: volume data\n/,
  );
});

test("a new name is refused, also in a folder of 0.2.0, unless every server is retired", () => {
  const released = join(ROOT, "test/upgrade/released/0.2.0/instance");
  const out = scratch();
  cpSync(released, out, { recursive: true });
  const spec: Spec = parse(readFileSync(`${released}.yaml`, "utf8"));
  const refusal = /Group licence cannot change its name .* retired/;

  expect(() => generateModule({ ...spec, name: "other" }, { out })).toThrow(refusal);
  generateModule(spec, { out });
  expect(() => generateModule({ ...spec, name: "other" }, { out })).toThrow(refusal);
  const retired = { ...spec, servers: [], retired: spec.servers };
  expect(() => generateModule({ ...retired, name: "other" }, { out })).toThrow(refusal);
  generateModule(retired, { out });
  expect(() => generateModule({ ...spec, name: "other" }, { out })).toThrow(refusal);
  generateModule({ ...retired, name: "other" }, { out });
  expect(generateModule({ ...spec, name: "other" }, { out }).destroyed).toEqual([]);
});

describe.each(["autoscaling", "instance"])("a folder that 0.1.0 wrote in %s mode", (mode) => {
  const released = join(ROOT, "test/upgrade/released/0.1.0", mode);
  const upgrade = (patch: Patch) => {
    const out = scratch();
    cpSync(released, out, { recursive: true });
    return generateModule(patched(parse(readFileSync(`${released}.yaml`, "utf8")), patch), { out });
  };

  test("gets new servers, and loses nothing", () => {
    expect(upgrade({})).toMatchObject({ replaced: ["a", "b", "c"], replacedInterfaces: [], destroyed: [] });
  });

  test("is told the step that it has to take, once", () => {
    const out = scratch();
    cpSync(released, out, { recursive: true });
    const notes = () => generateModule(`${released}.yaml`, { out }).notes;
    expect([notes(), notes()]).toEqual([[expect.stringContaining("Upgrade to Berth 0.2.0 and roll once")], []]);
  });

  test("is not held to settings, or to the ownership of addresses, that it did not record", () => {
    expect(upgrade({ ...NEW_KEY, servers: GIVEN_ADDRESS })).toMatchObject({ replacedInterfaces: [], destroyed: [] });
  });

  test("still refuses to drop a part", () => {
    expect(() => upgrade({ interfaces: { main: { elasticIp: false } } })).toThrow("server a: Elastic IP of main");
  });
});
