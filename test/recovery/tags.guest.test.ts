import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../roll/deployment";
import { watchingSpare } from "./spares";

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

test("with the most tags that a spec may have, a server with a spare is maintained and rolled", async () => {
  const { lab, guests } = site;
  const tags = Object.fromEntries(Array.from({ length: 32 }, (_, index) => [`k${index}`, "v"]));
  const spec = { ...SERVICE, ...VOLUME, name: "full", servers: ["a"], tags };
  const group = await Deployment.create(site, { ...spec, standby: "running" });
  await watchingSpare(lab, guests, group.tagsOf("a"));
  expect(lab.groups()[0]!.tags).toMatchObject(tags);

  expect(await group.berth("maintain", "full", "a")).toMatchObject({ code: 0 });
  expect(await group.berth("maintain", "full", "a", "--end")).toMatchObject({ code: 0 });
  group.use("v2");
  expect(await group.berth("roll", "--yes", "--ignore-ready")).toMatchObject({ code: 0 });

  expect(await group.serving()).toEqual({ a: "v2" });
  expect(lab.calls.filter(({ outcome }) => /LimitExceeded/.test(outcome ?? ""))).toEqual([]);
});
