import { decodeText } from "../text";
import type { Path } from "./problems";
import type { Reader } from "./reader";
import type { FullSpec } from "./schema";

export type ScriptName =
  "prepare" | "start" | "stop" | "step-down" | "reload" | "validate" | "health-check" | "ready-check" | "cloud-config";
export type Scripts = Partial<Record<ScriptName, string>>;

const MAX_SCRIPT_MIB = 1;

/** The text of every script that the server gets. A TCP or HTTP check becomes a script too. */
export function loadScripts(spec: FullSpec, read: Reader): Scripts {
  const load = (source: FullSpec["start"], ...path: Path): string | undefined => {
    if (typeof source !== "object") return source && withUnixLines(source);
    return read(source.file, path, MAX_SCRIPT_MIB, (bytes) => withUnixLines(decodeText(bytes, "It")));
  };
  const scripts: Scripts = {
    prepare: load(spec.prepare, "prepare"),
    start: load(spec.start, "start"),
    stop: load(spec.stop, "stop"),
    "step-down": load(spec.stepDown, "stepDown"),
    reload: load(spec.reload, "reload"),
    validate: load(spec.validate, "validate"),
    "health-check": load(spec.healthCheck?.command, "healthCheck", "command") ?? probe(spec.healthCheck),
    "ready-check": load(spec.readyCheck?.command, "readyCheck", "command") ?? probe(spec.readyCheck),
    "cloud-config": load(spec.cloudConfig, "cloudConfig"),
  };
  return Object.fromEntries(Object.entries(scripts).filter(([, text]) => text));
}

// A carriage return at the end of the first line means that a Windows editor saved the script. Any other is the user's.
function withUnixLines(text: string): string {
  return /^[^\n]*\r\n/.test(text) ? text.replaceAll("\r\n", "\n") : text;
}

function probe(check: FullSpec["healthCheck"]): string | undefined {
  if (check?.tcp !== undefined) return `exec 3<>/dev/tcp/127.0.0.1/${check.tcp}\n`;
  if (check?.http === undefined) return undefined;
  return `exec curl -fsS --noproxy '*' -m 5 -o /dev/null 'http://127.0.0.1:${check.http}${check.path ?? "/"}'\n`;
}
