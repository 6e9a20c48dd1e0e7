import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { generateModule, ServerGroup, type Spec } from "../../src";
import { contentsOf, scratch } from "../support";
import { synthesize } from "../support/stack";
import { releasedModule, releasedSpecFile } from "../upgrade/releases";

type Sources = { restoreFrom?: string; keep?: string[] };

const specOf = (data: Sources) =>
  ({
    name: "g",
    instanceType: "t3.small",
    servers: { a: { volumes: { data } }, b: {} },
    volumes: { data: { sizeGib: 1 } },
  }) satisfies Spec;

/** A folder that has been generated from each of these in turn. */
function folderAfter(...history: Sources[]) {
  const out = scratch();
  const generate = (data: Sources, allowDestroy = false) => generateModule(specOf(data), { out, allowDestroy });
  for (const data of history) generate(data, true);
  const volumes = () =>
    readFileSync(join(out, "server-a.tf"), "utf8")
      .split(/^resource /m)
      .filter((block) => block.startsWith('"aws_ebs_volume"'))
      .map(
        (block) => `${block.split('"')[3]} ${/"berth:(volume|kept)"/.exec(block)![1]} ${/prevent_destroy/.test(block)}`,
      );
  return { out, generate, volumes };
}

test("a restore replaces one server, and keeps its volume protected", () => {
  const { generate, volumes } = folderAfter({});
  expect(generate({ restoreFrom: "snap-1" })).toMatchObject({
    replaced: ["a"],
    destroyed: [],
    keptVolumes: ["server a: volume data"],
  });
  expect(volumes()).toEqual(["a_data_snap_1 volume true", "a_data kept true"]);
});

test("going back names the line that keeps every restored volume", () => {
  const { generate, volumes } = folderAfter(
    {},
    { restoreFrom: "snap-1" },
    { restoreFrom: "snap-2", keep: ["original", "snap-1"] },
  );
  expect(() => generate({})).toThrow("give volume data of server a keep: [snap-2, snap-1].");
  expect(generate({ keep: ["snap-2", "snap-1"] })).toMatchObject({ replaced: ["a"], destroyed: [] });
  expect(volumes()).toEqual(["a_data volume true", "a_data_snap_1 kept true", "a_data_snap_2 kept true"]);
});

test("a module follows from its spec, whatever its folder has held", () => {
  const last = { restoreFrom: "snap-2" };
  const { out } = folderAfter({}, { restoreFrom: "snap-1" }, { keep: ["snap-1"] }, last);
  expect(contentsOf(out)).toEqual(contentsOf(folderAfter(last).out));
});

test("a folder of 0.2.0 that remembers a volume opens once the spec names it", () => {
  const out = scratch();
  cpSync(releasedModule("0.2.0/restored"), out, { recursive: true });
  const spec = parse(readFileSync(releasedSpecFile("0.2.0/restored"), "utf8"));
  expect(() => generateModule(spec, { out })).toThrow("give volume data of server a keep: [original, snap-01].");

  spec.servers.a.volumes.data.keep = ["original", "snap-01"];
  expect(generateModule(spec, { out })).toMatchObject({
    destroyed: [],
    keptVolumes: ["server a: volume data", "server a: volume data from snap-01"],
  });
});

test("a volume goes only by keep and the flag together, and stays gone", () => {
  const { generate, volumes } = folderAfter({}, { restoreFrom: "snap-1" });
  expect(generate({ restoreFrom: "snap-1" }, true).destroyed).toEqual([]);
  expect(() => generate({ restoreFrom: "snap-1", keep: [] })).toThrow(
    /destroy these for good[^]*server a: volume data\n/,
  );
  expect(generate({ restoreFrom: "snap-1", keep: [] }, true)).toMatchObject({
    replaced: [],
    destroyed: ["server a: volume data"],
  });
  expect(() => generate({ restoreFrom: "snap-1" })).toThrow(/would be new and empty[^]*and keep with it/);
  expect(volumes()).toEqual(["a_data_snap_1 volume true"]);
});

test("going back to an original that has been let go is refused", () => {
  const { generate } = folderAfter({}, { restoreFrom: "snap-1" }, { restoreFrom: "snap-1", keep: [] });
  expect(() => generate({ keep: ["snap-1"] })).toThrow(/would be new and empty[^]*Leave restoreFrom in the spec/);
});

test("the volume in use cannot be let go in the change that restores another", () => {
  expect(() => folderAfter({}, { restoreFrom: "snap-1", keep: [] })).toThrow(/data is in use.*keep: \[original\]/);
  expect(() => folderAfter({ restoreFrom: "snap-1" }, { restoreFrom: "snap-2", keep: [] })).toThrow(
    /keep: \[original, snap-1\]/,
  );
});

test("a restored server does not lose its restoreFrom on its way to retired or back", () => {
  const { out } = folderAfter({}, { restoreFrom: "snap-1" });
  const generate = (changes: Partial<Spec>) => () => generateModule({ ...specOf({}), ...changes }, { out });
  expect(generate({ servers: ["b"], retired: ["a"] })).toThrow("Move restoreFrom with the server");
  generate({ servers: ["b"], retired: { a: specOf({ restoreFrom: "snap-1" }).servers.a } })();
  expect(generate({})).toThrow("Move restoreFrom with the server");
});

test("a stack keeps the original, and takes a last snapshot of a restored volume", () => {
  const { resource } = synthesize((stack) => {
    const subnetIds = { a: "subnet-1", b: "subnet-1" };
    new ServerGroup(stack, "g", { ...specOf({ restoreFrom: "snap-1" }), amiId: "ami-1", subnetIds });
  });
  expect(resource.aws_ebs_volume).toMatchObject({
    g_a_data: { lifecycle: { prevent_destroy: true }, tags: { "berth:kept": "data" } },
    g_a_data_snap_1: { snapshot_id: "snap-1", final_snapshot: true, tags: { "berth:volume": "data" } },
  });
});
