// The same text has other bytes after each program's gzip, as under OpenTofu 1.13. So only the text is ever compared.
import { isDeepStrictEqual } from "node:util";
import { gunzipSync } from "node:zlib";
import { isRecord } from "../collections";
import type { Resource } from "./plan/resource";

/** Of user data in base64, compressed or not. Each byte becomes one character, so that no two texts come out alike. */
export function textOf(userData: string): string {
  const bytes = Buffer.from(userData, "base64");
  try {
    return gunzipSync(bytes).toString("latin1");
  } catch {
    return bytes.toString("latin1");
  }
}

/** Whether the plan gives a launch template other settings, and not just the same user data in other bytes. */
export function changesSettings({ isChanged, updates, json }: Resource): boolean {
  if (!updates) return isChanged;
  return !isDeepStrictEqual(settingsIn(json.change.before), settingsIn(json.change.after));
}

function settingsIn(template: unknown): unknown {
  if (!isRecord(template)) return template;
  const { user_data: userData } = template;
  const text = typeof userData === "string" ? textOf(userData) : userData;
  return { ...template, user_data: text, latest_version: undefined, default_version: undefined };
}
