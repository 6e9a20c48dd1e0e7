import type { FullSpec } from "./schema";
import { isToken } from "../tokens";

/** The Terraform label for a server, or for a part of it. Labels are public: changing one replaces a resource. */
export function labelOf(...names: string[]): string {
  const label = names.join("_").replaceAll("-", "_");
  return /^\d/.test(label) ? `server_${label}` : label;
}

/** A rule without a name is labelled by what it allows, so that removing one moves no other. Only a token falls back on position. */
export function ingressLabelOf(rule: FullSpec["ingress"][number], position: number): string {
  if (rule.name) return labelOf("named", rule.name);
  const source = rule.cidr ?? rule.securityGroupId ?? rule.prefixListId ?? (rule.vpc ? "vpc" : "members");
  return [
    typeof rule.protocol === "number" ? `protocol_${rule.protocol}` : rule.protocol,
    rule.port ?? rule.fromPort,
    rule.toPort,
    "from",
    source,
  ]
    .filter((word) => word !== undefined)
    .map((word) => (isToken(word) ? `token${position}` : String(word).replace(/\W/g, "_")))
    .join("_");
}
