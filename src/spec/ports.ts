import { isToken } from "../tokens";
import type { Group } from "./group";

const MAX_TAG_LENGTH = 256;

/**
 * The value of `TAG.ports`, which only a group without a health check has. A range of UDP ports is left out, since any
 * client's socket may happen to be in it.
 */
export function portsOf({ spec, scripts, targets }: Group): string | undefined {
  if (scripts["health-check"]) return undefined;
  const ofIngress = spec.ingress.flatMap(({ protocol, port, fromPort = port, toPort = port }) => {
    const isChecked = protocol === "tcp" || (protocol === "udp" && fromPort === toPort);
    return isChecked ? [{ protocol, ends: [fromPort, toPort] }] : [];
  });
  const ports = [...targets.map(({ port }) => ({ protocol: "tcp", ends: [port] })), ...ofIngress]
    .filter(({ ends }) => !ends.some(isToken))
    .map(({ protocol, ends }) => `${protocol}/${[...new Set(ends)].join("-")}`);
  const fitting = `${[...new Set(ports)].join(" ")} `.slice(0, MAX_TAG_LENGTH + 1).replace(/ \S*$/, "");
  return fitting || "none";
}
