// The recorded plans, in one compressed file a rule. `zcat FILE | jq` shows one.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { inputOf, type Run } from "./case";
import type { Recording } from "./slice";

type Shelf = Record<string, Recording & { digest: string }>;

const fileOf = (rule: string): string => join(__dirname, "../fixtures", `${rule}.json.gz`);
const digestOf = (run: Run): string =>
  createHash("sha256").update(inputOf(run.case, run.hasFix)).digest("hex").slice(0, 16);

function shelfOf(rule: string): Shelf {
  return existsSync(fileOf(rule)) ? JSON.parse(gunzipSync(readFileSync(fileOf(rule))).toString()) : {};
}

/** Undefined if the case has changed since it was recorded. */
export function findRecording(run: Run): Recording | undefined {
  const recording = shelfOf(run.rule)[run.title];
  return recording?.digest === digestOf(run) ? recording : undefined;
}

export function recordingOf(run: Run): Recording {
  const recording = findRecording(run);
  if (!recording) throw new Error(`"${run.title}" has no current recording. Run: npm run record:plans`);
  return recording;
}

/** Stores one recording, and drops those of cases that are no longer among `runs`. */
export function saveRecording(run: Run, { plan, state }: Recording, runs: readonly Run[]): void {
  // Of the state, only the ids and the lifecycle flags are read.
  const trimmed = JSON.stringify(state, (key, value) => {
    if (key === "attributes") return { id: value.id };
    return /^(private|identity.*|sensitive_attributes|dependencies|provider|schema_version)$/.test(key)
      ? undefined
      : value;
  });
  const shelf: Shelf = {
    ...shelfOf(run.rule),
    [run.title]: { digest: digestOf(run), plan, state: JSON.parse(trimmed) },
  };
  const kept = runs.filter(({ rule }) => rule === run.rule).map(({ title }) => [title, shelf[title]]);
  mkdirSync(dirname(fileOf(run.rule)), { recursive: true });
  writeFileSync(fileOf(run.rule), gzipSync(JSON.stringify(Object.fromEntries(kept)), { level: 9 }));
}
