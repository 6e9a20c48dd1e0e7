import { rmSync } from "node:fs";
import { generateModule, type Spec } from "../../src";
import type { Lab, Workspace } from "../lab";

export const DATA = { data: { sizeGib: 1 } };

export const specOf = (name: string, more: Partial<Spec> = {}): Spec => ({
  name,
  instanceType: "t3.small",
  servers: ["a", "b"],
  interfaces: { main: { elasticIp: true } },
  volumes: DATA,
  ...more,
});

/** A fresh folder has no memory by which `berth generate` could refuse, and neither has a reverted commit. */
export function generateAfresh(tf: Workspace, spec: Spec): Workspace {
  rmSync(tf.path("group"), { recursive: true, force: true });
  generateModule(spec, { out: tf.path("group") });
  return tf;
}

/** The words of a plan that fails, on one line. */
export async function refusalOf(tf: Workspace): Promise<string> {
  const { code, stderr } = await tf.tryPlan();
  return code === 0 ? "The plan passed." : stderr.replace(/\s+/g, " ");
}

/** The ids of a group's data volumes and Elastic IPs. */
export function partsOf(lab: Lab, name: string): string[] {
  const parts = [...lab.volumes().filter(({ root }) => !root), ...lab.world.addresses.values()];
  return parts.filter(({ tags }) => tags["berth:group"] === name).map(({ id }) => id);
}

export const snapshotsOf = (lab: Lab, volumeId: string) =>
  [...lab.world.snapshots.values()].filter((snapshot) => snapshot.volumeId === volumeId);
