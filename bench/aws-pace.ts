// What the benchmarks at AWS's pace have in common. They need root, like the guest tests.
import { setTimeout as sleep } from "node:timers/promises";
import type { Spec } from "../src";
import { PROFILES, type Quirks } from "../test/lab/timing";
import { SERVICE, type Site, startSite } from "../test/roll/deployment";

/** Berth's defaults, in place of the tests' short timeouts. */
export const DEFAULTS = { ...SERVICE, drainSeconds: undefined, rollout: {} } satisfies Partial<Spec>;
export const PATIENCE_MS = 1_200_000;
/** Between the starts of two replacements, so that they do not compete for the processor. */
const STAGGER_MS = 25_000;

/** Deploys at the lab's own pace, and then measures each deployment in the aws profile. */
export async function measureEach<Case, Deployed, Result>(
  cases: readonly Case[],
  deploy: (site: Site, own: Case, name: string) => Promise<Deployed>,
  measure: (deployed: Deployed, own: Case) => Promise<Result>,
  quirks: Partial<Quirks> = {},
): Promise<Result[]> {
  const site = await startSite({ profile: "aws", quirks, timing: PROFILES.fast.timing });
  try {
    const deployed = await Promise.all(cases.map((own, index) => deploy(site, own, `group-${index}`)));
    Object.assign(site.lab.timing, PROFILES.aws.timing);
    const inTurn = async (own: Case, index: number): Promise<Result> => {
      await sleep(index * STAGGER_MS);
      return measure(deployed[index]!, own);
    };
    return await Promise.all(cases.map(inTurn));
  } finally {
    await site.stop();
  }
}

export function printTable(header: readonly string[], rows: readonly (readonly string[])[]): void {
  for (const cells of [header, header.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
}
