import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { setTimeout as sleep } from "node:timers/promises";
import type { Spec } from "../../src";
import { SILENCE_SECONDS } from "../../src/protocol";
import { Deployment, SERVICE, type Site, startSite } from "../roll/deployment";
import { watchingSpare } from "../recovery/spares";
import { Permissions } from "./takeover/permissions";

// Groups that are left alone until their reports are too old to count. The tests mostly wait, so they run side by side.

let nitro: Site;
let xen: Site;

beforeAll(async () => {
  [nitro, xen] = await Promise.all([startSite(), startSite({ quirks: { console: "on-state-change" } })]);
});
afterAll(() => Promise.all([nitro.stop(), xen.stop()]));

const deploy = (site: Site, name: string, changes: Partial<Spec> = {}) =>
  Deployment.create(site, { ...SERVICE, name, servers: ["a", "b"], ...changes });
const healthOf = async (group: Deployment) => (await group.status()).servers.map(({ health }) => health);

/** Resolves to the actions that changed something in that time. */
async function rest({ lab }: Site): Promise<string[]> {
  const span = lab.mark();
  await sleep((SILENCE_SECONDS + 2) * 1000);
  return [...new Set(span.writes.map(({ action }) => action))];
}

test.concurrent("an idle group with spares changes nothing, stays up, and rolls", async () => {
  const group = await deploy(nitro, "idle", { standby: "running" });
  for (const server of ["a", "b"]) await watchingSpare(nitro.lab, nitro.guests, group.tagsOf(server));

  expect(await rest(nitro)).toEqual([]);
  const { servers } = await group.status();
  expect(servers.map(({ health, autoScalingGroups: [it] }) => [health, it!.spares[0]!.state])).toEqual(
    Array(2).fill(["up", "watching"]),
  );

  group.use("v2");
  expect(await group.apply()).toMatchObject({ result: { code: 0 }, down: ["a", "b"], mostDown: 1 });
});

test.concurrent("without a live console it sends a metric, by which a dead agent is told from a live one", async () => {
  const permissions = new Permissions(xen.lab);
  const group = await deploy(xen, "xen");
  await xen.lab.waitFor("b's report", async () => String(await healthOf(group)) === "up,up");
  await group.guestOf("a").run("systemctl stop attach-eni");

  expect(await rest(xen)).toEqual(["PutMetricData"]);
  expect(await healthOf(group)).toEqual(["silent", "up"]);

  group.use("v2");
  expect(await group.apply()).toMatchObject({ result: { code: 0 }, down: ["a", "b"], mostDown: 1 });
  expect(permissions.accesses.map(({ action }) => action)).toEqual(
    expect.arrayContaining(["cloudwatch:PutMetricData", "cloudwatch:GetMetricStatistics"]),
  );
  expect(await permissions.refused()).toEqual([]);
});
