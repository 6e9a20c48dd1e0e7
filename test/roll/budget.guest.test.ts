import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { HOOK } from "../../src/protocol";
import { Deployment, SERVICE, type Site, startSite } from "./deployment";

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

test("with maxUnavailable 2, an apply replaces two servers side by side and then the third", async () => {
  const rollout = { ...SERVICE.rollout, maxUnavailable: 2 };
  const group = await Deployment.create(site, { name: "proxy", ...SERVICE, rollout });

  group.use("v2");
  const { result, mostDown, span } = await group.apply();

  expect(result).toMatchObject({ code: 0 });
  expect(mostDown).toBeLessThanOrEqual(2);
  expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
  const steps = span.writes.flatMap(({ action, params, outcome }) => {
    const server = /^proxy-(\w)-/.exec(params.AutoScalingGroupName ?? "")?.[1];
    if (action === "CreateAutoScalingGroup") return `create ${server}`;
    // A predecessor ends its own hook whenever it gets to it, which may be after the next server has begun.
    const entersService = action === "CompleteLifecycleAction" && params.LifecycleHookName === HOOK.launch;
    return entersService && outcome === "ok" ? `${server} serves` : [];
  });
  expect(steps.slice(0, 2).sort()).toEqual(["create a", "create b"]);
  expect(steps.indexOf("create c")).toBeGreaterThan(steps.lastIndexOf("a serves"));
  expect(steps.filter((step) => step.endsWith("serves")).sort()).toEqual(["a serves", "b serves", "c serves"]);
});
