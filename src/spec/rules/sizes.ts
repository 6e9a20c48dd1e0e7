import type { Problem } from "../problems";
import type { FullSpec } from "../schema";

const MAX_SERVERS = 500;
/** Of each kind. AWS allows fewer of most, which it or another rule then says. */
const MAX_PARTS = 1000;
const PARTS = ["interfaces", "volumes", "ingress", "targets", "dns", "routes", "files", "secrets"] as const;

/** The other rules compare each with each, so they wait until these hold. */
export function sizeProblems(spec: FullSpec): Problem[] {
  const countOf = (list: object = {}): number => Object.keys(list).length;
  const servers = countOf(spec.servers) + countOf(spec.retired);
  const tooMany = `${servers} servers are over the limit of ${MAX_SERVERS}. Split the group.`;
  return [
    ...(servers > MAX_SERVERS ? [{ path: ["servers"], message: tooMany }] : []),
    ...PARTS.filter((key) => countOf(spec[key]) > MAX_PARTS).map((key) => ({
      path: [key],
      message: `These are ${countOf(spec[key])}, and the limit is ${MAX_PARTS}. Use fewer.`,
    })),
  ];
}
