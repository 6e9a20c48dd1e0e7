// https://docs.oasis-open.org/sarif/sarif/v2.1.0/sarif-v2.1.0.html
import { sep } from "node:path";
import { packageVersion } from "../../package";
import type { Finding } from "../finding";
import { RULES } from "../rules";
import { plain } from "../wording";
import { printJson } from "./json";
import type { Report } from "./report";

export function sarif(report: Report): string {
  const rules = RULES.map(({ id, summary, severity }) => ({
    id,
    shortDescription: { text: summary },
    help: { text: `${summary}. See "${id}" in docs/check.md of the cdktf-berth package.` },
    defaultConfiguration: { level: severity },
  }));
  const results = [
    ...report.findings.map((finding) => resultOf(finding, report)),
    ...report.ignored.map((finding) => ({
      ...resultOf(finding, report),
      suppressions: [{ kind: "external", justification: finding.reason }],
    })),
  ];
  return printJson({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "berth", version: packageVersion(), rules } }, results }],
  });
}

function resultOf({ rule, severity, address, related, message, fix }: Finding, report: Report): object {
  const locationOf = (name: string): object => {
    const { file, line } = report.locate(name);
    const uri = file.split(sep).map(encodeURIComponent).join("/");
    return {
      physicalLocation: { artifactLocation: { uri }, region: { startLine: line } },
      logicalLocations: [{ fullyQualifiedName: name, kind: "resource" }],
    };
  };
  const lines = [`${address}: ${message}`, ...`Fix: ${fix}`.split("\n")];
  return {
    ruleId: rule,
    ruleIndex: RULES.findIndex(({ id }) => id === rule),
    level: severity,
    // In a SARIF message, [text](target) is a link.
    message: { text: lines.map((line) => plain(line).replaceAll("](", "\\](")).join("\n") },
    locations: [locationOf(address)],
    relatedLocations: related.map((name, id) => ({ id, ...locationOf(name) })),
    partialFingerprints: { "ruleAndAddress/v1": `${rule} ${address}` },
  };
}
