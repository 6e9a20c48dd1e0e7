import { gzipSync } from "node:zlib";
import type { Group, Problem } from "../spec";
import { agentOf } from "./agent";
import { travelsAsText } from "./scripts";

export const MAX_USER_DATA_BYTES = 16 * 1024;

// Ids, ARNs and the lines around them, which only Terraform knows. It checks the exact size again in its plan.
const SETTINGS_BYTES = 300;
const BYTES_PER_PART = 40;
const ALWAYS_BASE64 = ["environment", "cloud-config"];

export function* userDataRules(group: Group): Iterable<Problem> {
  const { spec, scripts, running, interfaces, volumes, targets } = group;
  const environments = running.map((server) => JSON.stringify({ ...spec.environment, ...server.environment }));
  const [environment = ""] = environments.sort((left, right) => right.length - left.length);
  const texts = Object.entries({ ...scripts, environment }).sort(([, left], [, right]) => right.length - left.length);

  const encoded = texts.map(([name, text]) =>
    travelsAsText(text) && !ALWAYS_BASE64.includes(name) ? text : Buffer.from(text).toString("base64"),
  );
  const size =
    gzipSync([...encoded, agentOf(group).sent].join("\n")).length +
    SETTINGS_BYTES +
    BYTES_PER_PART * (interfaces.length + volumes.length + targets.length);
  if (size <= MAX_USER_DATA_BYTES) return;

  const largest = (texts[0]?.[0] ?? "").replace(/-(\w)/, (_, letter: string) => letter.toUpperCase());
  yield {
    path: [largest],
    message:
      `User data would be about ${size} bytes compressed, and EC2 allows 16 KB (${MAX_USER_DATA_BYTES}). ` +
      "Shorten this, or move it into the image or a download.",
  };
}
