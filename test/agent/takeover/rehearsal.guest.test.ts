import { writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../../src";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../../roll/deployment";

// What a successor finds out while its predecessor still serves. The volume keeps a rollback from hiding a late failure.

let site: Site;
let group: Deployment;
let first: string | undefined;

beforeAll(async () => {
  site = await startSite();
  group = await Deployment.create(site, { ...SERVICE, ...VOLUME, name: "rehearsal", servers: ["a"] });
  first = group.holder("a");
});
afterAll(() => site?.stop());

async function causeOfFailure(): Promise<string> {
  const { result, down } = await group.apply();
  expect({ code: result.code, down, holder: group.holder("a") }).toEqual({ code: 1, down: [], holder: first });
  return (await group.status()).servers[0]!.lastFailure!.cause;
}

const data = (settings: object) => ({ volumes: { data: { ...VOLUME.volumes.data, ...settings } } });

test.each<[string, Partial<Spec>, RegExp]>([
  ["an interpreter that is missing", { start: "#!/usr/bin/env rubi\n" }, /there is no rubi to run it/],
  ["a volume's owner who does not exist", data({ owner: "typo" }), /data .*cannot give it to typo/],
  ["mount options that do not exist", data({ mountOptions: "noatime,typo" }), /ext4 refuses the options noatime,typo/],
  ["a file whose path is a folder", { files: { "/usr/share": { content: "" } } }, /\/usr\/share: it is a folder/],
  [
    "a file that validate refuses",
    { files: { "/var/lib/data/conf/a": { content: "typo" } }, validate: "! grep -H typo /var/lib/data/conf/a" },
    /validate exited with 1: \/var\/lib\/data\/conf\/a:typo/,
  ],
])("%s", async (_, changes, cause) => {
  group.generate(changes);
  expect(await causeOfFailure()).toMatch(cause);
});

test("a syntax error in a script that was edited in the module", async () => {
  group.generate({});
  writeFileSync(group.tf.path("group/scripts/start"), "if true; then\n  serve 8080\n");
  expect(await causeOfFailure()).toMatch(/the start script: line 3: syntax error/);
});
