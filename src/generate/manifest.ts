import { createHash } from "node:crypto";
import { z } from "zod";
import { UserError } from "../errors";
import { packageVersion } from "../package";

export const MANIFEST = ".berth.json";
const FORMAT = 1;

const manifestSchema = z.object({
  format: z.literal(FORMAT),
  /** The version of Berth that wrote the folder. */
  berth: z.string().optional(),
  mode: z.string(),
  /** By running server: what changes when it has to be replaced. */
  launches: z.record(z.string(), z.string()),
  /** By running server, and under `*` for all: the same for each key and file. Missing from an older folder. */
  ingredients: z.record(z.string(), z.record(z.string(), z.string())).optional(),
  /** The same for each file that changes in place. */
  liveFiles: z.record(z.string(), z.string()).optional(),
  /** What would be destroyed if the spec no longer named it. */
  identities: z.array(z.string()),
  /** By interface and volume: the settings that it cannot change. Missing from a folder of the first release. */
  madeWith: z.record(z.string(), z.record(z.string(), z.string())).optional(),
  /** The spec's `rollout.turns`. */
  turns: z.record(z.string(), z.number()).optional(),
  /** A hash of each standing notice that has been given. */
  notices: z.array(z.string()).optional(),
  /** The hash of each file as it was written. */
  files: z.record(z.string().regex(/^((scripts|files|example|tests)\/)?(?!\.\.?$)[\w.-]+$/), z.string()),
});

/** What a generated folder says of itself, so that the next run can tell what it would change. */
export type Manifest = z.output<typeof manifestSchema>;

export function printManifest(manifest: Omit<Manifest, "format">): string {
  return `${JSON.stringify({ format: FORMAT, berth: packageVersion(), ...manifest }, null, 2)}\n`;
}

export function parseManifest(text: string, file: string): Manifest {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // Reported below, like any other damage.
  }
  const { data } = manifestSchema.safeParse(json);
  if (data) return data;
  if (z.object({ format: z.number().gt(FORMAT) }).safeParse(json).success) {
    throw new UserError(`${file} was written by a newer Berth. Upgrade cdktf-berth.`);
  }
  throw new UserError(`${file} is damaged. Restore it from version control, or delete it and run again with --force.`);
}

export function hashOf(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}
