import { constants, gunzipSync } from "node:zlib";
import { CONSOLE } from "./console";
import { STATE_TAG_PREFIX } from "./tags";

/**
 * A server's last failure, in numbered tags of its first interface. Joined, they are gzip in base64, cut off where the
 * tags end. The first line is `<instance id> <epoch second> FAILED …`, and the journal follows, newest line first.
 */
export const FAILURE_RECORD = { prefix: `${STATE_TAG_PREFIX}failure:`, parts: 4 } as const;

export const FAILURE_TAGS = Array.from(
  { length: FAILURE_RECORD.parts },
  (_, part) => FAILURE_RECORD.prefix + (part + 1),
);

export interface Failure {
  readonly instanceId: string;
  readonly at: string;
  /** The agent's line, from the word FAILED on. */
  readonly cause: string;
  /** The end of the journal, oldest line first. */
  readonly journal: readonly string[];
}

export function readFailure(tags: Readonly<Record<string, string | undefined>>): Failure | undefined {
  const text = unpack(FAILURE_TAGS.map((key) => tags[key] ?? "").join(""));
  const [, instanceId, second, rest = ""] = /^(i-\w+) (\d{1,11}) (.*)$/s.exec(text) ?? [];
  if (!instanceId) return undefined;
  // A server wrote this, and a terminal will show it.
  const [cause = "", ...lines] = rest.replace(/[^\P{Cc}\n]/gu, " ").split(`\n${CONSOLE.journal}`);
  const journal = lines.map((line) => line.trimEnd()).reverse();
  return {
    instanceId,
    at: new Date(Number(second) * 1000).toISOString(),
    cause: cause.trim().replaceAll("\n", " "),
    journal,
  };
}

const STEPS_BEFORE_START = "install fetch survey prepare secrets rehearse decide stepdown drain fence take".split(" ");

export function isBeforeStart({ cause }: Failure): boolean {
  return STEPS_BEFORE_START.some((step) => cause.startsWith(`${CONSOLE.failure} at step ${step}:`));
}

function unpack(base64: string): string {
  try {
    return gunzipSync(Buffer.from(base64, "base64"), { finishFlush: constants.Z_SYNC_FLUSH }).toString();
  } catch {
    // Someone has edited the tags.
    return "";
  }
}
