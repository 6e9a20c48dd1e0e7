import { appendFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect } from "@jest/globals";
import type { Patch } from "../forecast/changes";
import type { TargetGroupOptions } from "../lab/fixtures";
import { Operator } from "./operator";
import { type Site, startSite } from "./site";

/** BERTH_STORIES names a file for what the commands printed, and every console. */
export function tell({ site, transcript, spec }: Operator, heading: string): void {
  const { BERTH_STORIES } = process.env;
  const guests = site.guests.all().filter(({ machine }) => machine.instance.tags["berth:group"] === spec.name);
  const consoles = guests.map(({ id, machine, console }) => {
    return `-- ${id} ${machine.instance.tags.Name}\n${console.replace(/.*state=ready every.*\n/g, "")}`;
  });
  if (BERTH_STORIES) appendFileSync(BERTH_STORIES, `== ${heading}\n${transcript}${consoles.join("")}\n`);
}

/** Gives a file one site, on which each test deploys a group of its own. No test may break a promise. */
export function onShift() {
  let site: Site;
  let operator: Operator | undefined;
  let count = 0;
  beforeAll(async () => void (site = await startSite()));
  afterAll(() => site?.lab.stop());
  afterEach(async () => {
    const breaches = operator?.judge.collect();
    if (operator) tell(operator, `${expect.getState().currentTestName}`);
    await operator?.leave();
    operator = undefined;
    expect(breaches).toEqual([]);
  });
  return {
    get site(): Site {
      return site;
    },
    /** Resolves to the patch that puts the servers behind a new target group. */
    async target(options: Partial<TargetGroupOptions> = {}): Promise<Patch> {
      const web = await site.lab.targetGroup({ ...site.network, ...options });
      return { targets: { web: { port: 8080 } }, targetGroupArns: { web } };
    },
    async deploy(patch: Patch | Patch[] = {}, files?: Record<string, string>): Promise<Operator> {
      return (operator = await Operator.deploy(site, [{ name: `group${++count}` }, patch].flat(), files));
    },
  };
}

export const PAIR = { servers: { c: undefined }, subnetIds: { c: undefined } };
export const SINGLE = { servers: { b: undefined, c: undefined }, subnetIds: { b: undefined, c: undefined } };
export const VOLUME = { volumes: { data: { sizeGib: 10, mountPoint: "/var/lib/data" } } };
export const ELASTIC_IP = { interfaces: { main: { elasticIp: true } } };
export const INSTANCE_MODE = { mode: "instance", drainSeconds: 1 };
export const PINNED_ETH0 = { interfaces: { main: { deviceIndex: 0 } } };
export const UNCHECKED = { healthCheck: undefined, ingress: [8080, 9090].map((port) => ({ port, vpc: true })) };
