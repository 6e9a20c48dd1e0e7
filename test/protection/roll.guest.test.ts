import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../roll/deployment";
import { partsOf, snapshotsOf } from "./group";

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

test("a roll deletes a server's parts only without protect, with the flag, and after listing them", async () => {
  const { lab } = site;
  const group = await Deployment.create(site, { ...SERVICE, ...VOLUME, name: "shrunk", servers: ["a", "b"] });
  const [[volume], [eni]] = [lab.volumes(group.tagsOf("b")), lab.interfaces(group.tagsOf("b"))];
  const span = lab.mark();

  group.generate({ servers: ["a"] }, { allowDestroy: true });
  const refused = await group.berth("roll", "--yes", "--allow-destroy");
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("server b: volume data") });
  expect(refused.stderr).toContain("To let it go, set protect: false.");

  group.generate({ servers: ["a"], protect: false });
  for (const flag of ["--yes", "--dry-run"]) {
    const { code, stdout, stderr } = await group.berth("roll", flag);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("run the roll with --allow-destroy") });
    expect(stdout).toMatch(new RegExp(`Deleted for good:\n  volume ${volume!.id}, .*\n  interface ${eni!.id}, `));
    expect(stdout).not.toContain("terraform_data");
  }
  expect(span.writes.filter(({ action }) => /^(Delete|Terminate|Detach)/.test(action))).toEqual([]);

  expect(await group.berth("roll", "--yes", "--allow-destroy")).toMatchObject({ code: 0 });
  expect(partsOf(lab, "shrunk")).toHaveLength(1);
  expect(snapshotsOf(lab, volume!.id)).toHaveLength(1);
  expect(await group.serving()).toEqual({ a: "v1" });
});
