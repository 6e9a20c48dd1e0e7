/** Files that change in place, on a real filesystem. test/sequences has the turns. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { Permissions } from "../agent/takeover/permissions";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../roll/deployment";

const live = (content: string) => ({ content, onChange: "reload" as const });
const FIXED = { "/var/lib/data/fixed": { content: "fixed" } };
const FIRST = { ...FIXED, "/etc/app/a": live("a1"), "/etc/app/same": live("same"), "/var/lib/data/old": live("old") };

let site: Site;
let group: Deployment;
let permissions: Permissions;

beforeAll(async () => {
  site = await startSite();
  permissions = new Permissions(site.lab);
  group = await Deployment.create(site, {
    ...SERVICE,
    ...VOLUME,
    name: "live",
    servers: ["a"],
    files: FIRST,
    // The last line reads through the root of process 1, and so sees what the service does meanwhile.
    validate: `grep -rs . /etc/app /top /var/lib/data/{old,row} | sort >/run/staged
      ! grep -r typo /etc/app || { cat /proc/1/root/etc/app/a >/run/outside; exit 1; }`,
    reload: "grep -r . /etc/app | sort | xargs >>/run/reloads",
  });
});
afterAll(() => site?.stop());

const run = (script: string) => group.guestOf("a").run(script);

async function apply(files: Spec["files"]) {
  group.generate({ files });
  const { result, down } = await group.apply();
  return { code: result.code, down, said: (result.stdout + result.stderr).replace(/[\s│]+/g, " ") };
}

test("validate sees new files at their paths and old ones gone, and what is right is not written again", async () => {
  const stamp = await run("echo row >/var/lib/data/row; stat -c '%i %z' /etc/app/same");
  const files = { ...FIXED, "/etc/app/a": live("a2"), "/etc/app/same": live("same"), "/etc/app/new/b": live("b") };
  expect(await apply({ ...files, "/top": live("top") })).toMatchObject({ code: 0, down: [] });

  expect(await run("xargs </run/staged")).toBe(
    "/etc/app/a:a2 /etc/app/new/b:b /etc/app/same:same /top:top /var/lib/data/row:row",
  );
  expect(await run("cat /run/reloads")).toBe("/etc/app/a:a2 /etc/app/new/b:b /etc/app/same:same");
  expect(await run("ls /var/lib/data | xargs; stat -c '%i %z' /etc/app/same")).toBe(`fixed lost+found row\n${stamp}`);
  expect(await permissions.refused()).toEqual([]);
});

test("nothing else on the server sees a file that validate refuses, and the apply quotes the reason as text", async () => {
  const { code, down, said } = await apply({ ...FIXED, "/etc/app/a": live('typo "\\ $(x)'), "/etc/app/c": live("c") });

  expect([code, down, said]).toEqual([1, [], expect.stringContaining('/etc/app/a:typo "\\ $(x)')]);
  expect(await run("cat /run/outside; echo; ls /etc/app | xargs; wc -l </run/reloads")).toBe("a2\na new same\n1");
});

test("a successor removes a file that has left the spec from the volume, and nothing that a list there leads out to", async () => {
  await run("echo /../../../etc/passwd >>/var/lib/data/.berth-placed");
  const old = group.holder("a");
  expect(await apply({ "/etc/app/a": live("a3") })).toMatchObject({ code: 0 });

  expect(group.holder("a")).not.toBe(old);
  expect(await run("ls -A /var/lib/data | xargs; ls /etc/passwd; cat /etc/app/a")).toBe(
    "lost+found row\n/etc/passwd\na3",
  );
});
