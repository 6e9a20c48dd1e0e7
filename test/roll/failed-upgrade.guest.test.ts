/** A successor of today that fails and deletes its Auto Scaling group, beside the groups of the last release. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { ReleasedGroup, SERVERS } from "../upgrade/released-group";
import { type Site, startSite } from "./deployment";

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

test("a failed upgrade deletes only its own group and rolls back, and the next apply upgrades", async () => {
  const released = await ReleasedGroup.deploy(site, "0.2.0/autoscaling", "proxy");
  const { lab } = site;
  const group = released.deployment;
  const deployed = await released.lasting();
  const names = lab.groups().map(({ name }) => name);
  // The tag that keeps the role from deleting a group.
  expect(lab.groups().map(({ tags }) => tags["berth:state:proven"])).toEqual(["true", "true", "true"]);

  group.generate({ start: "exit 1", rollout: { rollback: true } });
  const failed = await group.apply();
  expect(failed).toMatchObject({ result: { code: 1 }, down: ["a"] });
  expect(failed.result.stderr).not.toContain("timeout");
  expect(lab.groups()).toMatchObject(names.map((name) => ({ name, desired: 1 })));
  const [restored] = lab.groups(group.tagsOf("a"));
  await lab.waitFor("the rollback", () => restored!.members.some(({ state }) => state === "InService"));
  await group.settle();
  expect(await released.lasting()).toEqual(deployed);

  group.generate({ rollout: { minHealthySeconds: 0 } });
  expect(await group.apply()).toMatchObject({ result: { code: 0 }, down: SERVERS, mostDown: 1 });
  await group.settle();
  expect(await released.lasting()).toEqual(deployed);
  expect(lab.groups()).toHaveLength(3);
});
