/** How long writes stop while the starter postgres takes a new image, with its stepDown and without. */
import { parse, stringify } from "yaml";
import { starterSpec } from "../src/init";
import { useSystemd } from "../test/lab/guest/systemd";
import type { Site } from "../test/roll/deployment";
import { subnetsFor } from "../test/scenarios/deployment";
import { Group } from "../test/scenarios/starters/group";
import { measureEach, PATIENCE_MS, printTable } from "./aws-pace";

const CASES = [true, false];

async function deploy(site: Site, stepsDown: boolean, name: string) {
  await useSystemd(site.guests);
  const spec = parse(starterSpec("postgres", { name }));
  if (!stepsDown) delete spec.stepDown;
  const inputs = { ami_id: site.images.v1, subnet_ids: subnetsFor(site.network, spec.servers) };
  const group = Group.fromText(site, stringify(spec), inputs);
  await group.database();
  await group.converge();
  await group.settle();
  return { group, image: site.images.v2 };
}

async function roll({ group, image }: Awaited<ReturnType<typeof deploy>>) {
  const database = await group.database();
  const applied = group.tf.apply({ vars: { ami_id: image }, timeoutMs: PATIENCE_MS });
  const seconds = await database.writeDuring(applied);
  await applied;
  return { seconds, ...(await database.audit()) };
}

async function main(): Promise<void> {
  const results = await measureEach(CASES, deploy, roll);
  const baseline = results.at(-1)!.seconds;
  printTable(
    ["`stepDown`", "Longest time without a write (target 1 s)", "÷ without", "Acknowledged writes lost"],
    results.map(({ seconds, written, lost }, index) => [
      CASES[index] ? "The starter's" : "None",
      `${seconds.toFixed(2)} s`,
      (seconds / baseline).toFixed(2),
      `${lost.length} of ${written}`,
    ]),
  );
}

void main();
