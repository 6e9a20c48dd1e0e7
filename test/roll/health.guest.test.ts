/** What the commands make of the agents' reports, with the default timeouts and the watchdog's own pace. */
import { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import { CloudWatchClient } from "@aws-sdk/client-cloudwatch";
import { EC2Client } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { readStatus } from "../../src/status";
import { variants } from "../support/thorough";
import { Deployment, SERVICE, type Site, startSite } from "./deployment";

// test/sequences/health has autoscaling mode in every run.
const MODES = variants(["instance"], ["autoscaling"]);

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

const deploy = (name: string, more: Partial<Spec>) =>
  Deployment.create(site, { name, ...SERVICE, rollout: {}, ...more });

/** Asks in this process, so that the time it takes to start the command does not count. */
function awaitHealth({ spec }: Deployment, expected: string, timeoutMs?: number): Promise<boolean> {
  const { region, clientConfig: config } = site.lab;
  const [ec2, autoScaling] = [new EC2Client(config), new AutoScalingClient(config)];
  const aws = {
    region,
    ec2,
    autoScaling,
    elb: new ElasticLoadBalancingV2Client(config),
    cloudWatch: new CloudWatchClient(config),
  };
  const matches = async () => {
    await new Promise((resolve) => setTimeout(resolve, 500));
    const [group] = (await readStatus(aws, { group: spec.name })).groups;
    return group?.servers.map(({ health }) => health).join(" ") === expected;
  };
  return site.lab.waitFor(`the servers to be ${expected}`, matches, timeoutMs);
}

test.concurrent.each(MODES)("in %s mode, a stopped service is down, and no second server follows", async (mode) => {
  const group = await deploy(`stopped-${mode}`, { mode });
  await awaitHealth(group, "up up up");

  await site.guests.get(group.holder("c")).run("serve stop");
  await awaitHealth(group, "up up down", 20_000);
  expect((await group.status()).code).toBe(1);

  group.use("v1", { a: "v2" });
  const refused = await group.roll("--server", "a");
  expect(refused).toMatchObject({
    result: { code: 1, stderr: expect.stringContaining("a cannot be taken down") },
    down: ["c"],
  });
  expect(await group.roll()).toMatchObject({ result: { code: 0 }, down: ["c", "a"], mostDown: 1 });
});

test.concurrent("in instance mode, a roll halts at the first server whose image crashes after 8 s", async () => {
  const start = `${SERVICE.start}\n[[ $IMAGE == v1 ]] || { sleep 8; serve stop; } &>/dev/null &`;
  const group = await deploy("crashing", { mode: "instance", start });
  await awaitHealth(group, "up up up");

  group.use("v2");
  const { result, span } = await group.roll();

  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("a did not come up") });
  expect(group.launched(span)).toEqual(["a"]);
  expect(await group.serving()).toMatchObject({ b: "v1", c: "v1" });
});

test.concurrent.each(MODES)("in %s mode, a member that never joins holds up a roll until told not to", async (mode) => {
  const readyCheck = { command: "[[ $BERTH_SERVER != c ]]" };
  const group = await deploy(`unready-${mode}`, { mode, readyCheck, rollout: { maxUnavailable: 2 } });
  await awaitHealth(group, "up up unready");

  group.use("v1", { a: "v2" });
  const refused = await group.roll();
  expect(refused).toMatchObject({ result: { code: 1, stderr: expect.stringContaining("--ignore-ready") }, down: [] });

  expect(await group.roll("--ignore-ready")).toMatchObject({ result: { code: 0 }, down: ["a"] });
  expect(await group.serving()).toEqual({ a: "v2", b: "v1", c: "v1" });
  expect(site.lab.groups(group.tagsOf()).filter(({ tags }) => "berth:state:ignore-ready" in tags)).toEqual([]);
});
