import type { Finding } from "../finding";
import { list, plain } from "../wording";
import { type Report, summaryOf } from "./report";

export function markdown(report: Report): string {
  const ignored = report.ignored.map((it) => `- ${code(it.address)} (${it.rule}): ${prose(it.reason)}`);
  const parts = ["## berth check", summaryOf(report), ...report.findings.flatMap(describe)];
  if (ignored.length > 0) parts.push("### Ignored", ignored.join("\n"));
  return `${parts.join("\n\n")}\n`;
}

function describe({ severity, rule, address, related, message, fix }: Finding): string[] {
  const [advice = "", ...snippet] = fix.split("\n");
  const hcl = snippet.map(plain).join("\n");
  const fence = backticksAround(hcl, 3);
  return [
    `### ${severity}: ${code(address)} (${rule})`,
    prose(message),
    ...(related.length > 0 ? [`Related: ${list(related.map(code))}`] : []),
    `**Fix:** ${prose(advice)}`,
    ...(hcl ? [`${fence}hcl\n${hcl}\n${fence}`] : []),
  ];
}

/** A command in backticks, or a word with any quoted parts. */
const WORD = /`[\w -]+`(?=[ .,]|$)|(?:"(?:[^"\\]|\\.)*"|[^ ])+/g;

// Backslashes do not stop a code host from linking a bare URL, a mention or an issue number. A code span does.
function prose(sentence: string): string {
  return plain(sentence).replace(WORD, (word) => {
    if (/^`[\w -]+`$/.test(word)) return word;
    const [, open = "", core = "", close = ""] = /^(\(?)(.*?)([).,:;]*)$/.exec(word) ?? [];
    return /^[\p{L}\p{N}'-]*$/u.test(core) ? word : open + code(core) + close;
  });
}

function code(name: string): string {
  const ticks = backticksAround(name, 1);
  const pad = name.includes("`") ? " " : "";
  return ticks + pad + plain(name) + pad + ticks;
}

/** More backticks than `text` has in a row. */
function backticksAround(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}
