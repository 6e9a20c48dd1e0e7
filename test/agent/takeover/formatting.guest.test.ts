import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { run } from "../../lab/guest/shell";
import { Rig } from "./rig";
import type { Server } from "./server";
import { DATA, SERVICE } from "./specs";

// What AWS knows of a volume's past, for when nothing on the volume tells of it. The tests follow one volume's life.

const RECORD = "berth:state:used";

let rig: Rig;
let store: Server;

beforeAll(async () => {
  rig = await Rig.start();
  await rig.deploy({ ...SERVICE, name: "store", volumes: { data: { sizeGib: 1, mountPoint: DATA } } });
  store = rig.server("store");
});
afterAll(() => rig?.lab.stop());

const volume = () => store.volumes[0]!;
const onDisk = async (script: string) => run("bash", "-ec", script, await rig.guests.disk(volume().id));

test("the first mount is recorded on the volume, by a call that the role allows, and Terraform leaves the record", async () => {
  expect(volume().tags[RECORD]).toBe("true");
  expect(await rig.permissions.refused()).toEqual([]);
  expect((await rig.terraform.plan()).changes).toEqual({});

  const call = JSON.parse(await run("cat", rig.terraform.path("store.tf.json")));
  call.module.store.tags = { team: "data" };
  await rig.terraform.write({ "store.tf.json": JSON.stringify(call) }).apply();
  expect(volume().tags).toMatchObject({ team: "data", [RECORD]: "true" });
});

test("a volume without a record gets one at its next handover, which goes on if that is refused", async () => {
  await store.reset();
  delete volume().tags[RECORD];
  const lift = rig.inject({ kind: "error", action: "CreateTags", code: "UnauthorizedOperation", status: 403 });
  await store.replace();
  lift();
  await store.replace();
  expect(volume().tags[RECORD]).toBe("true");

  const span = rig.lab.mark();
  await store.replace();
  expect(span.writes.filter(({ action }) => action === "CreateTags")).toEqual([]);
});

test.each([
  ["was in use", () => {}],
  [
    "came from a snapshot",
    () => {
      delete volume().tags[RECORD];
      volume().snapshotId = "snap-0123456789abcdef0";
    },
  ],
])("a volume that %s is not formatted, though nothing is left on it", async (_, givePast) => {
  await store.clear();
  givePast();
  await onDisk("blkdiscard -f $0");
  const guest = await store.launch();
  await guest.waitForConsole(/FAILED|formatting/);

  expect(guest.console).toMatch(/FAILED at step take: data .* neither blank nor ext4/);
  expect(await onDisk("wipefs $0")).toBe("");
});
