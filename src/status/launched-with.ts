import type { PartStatus, TargetStatus } from "./model";

/** Whether an instance has to have each of its server's parts. */
export interface Duties {
  readonly interface: (part: PartStatus) => boolean;
  readonly elasticIp: (interfaceId: string) => boolean;
  readonly volume: (part: PartStatus) => boolean;
  readonly target: (target: TargetStatus) => boolean;
}

/**
 * An apply makes every server's new parts at its start, and each waits for its server's next instance. So an instance owes
 * only what its user data names. In instance mode, Terraform gives a running one its interfaces and targets.
 */
export function launchedWith(userData: string | undefined, isScaled: boolean): Duties {
  const names = (setting: string, row: string): boolean => {
    const rows = new RegExp(`^${setting}=\\(.*`, "m").exec(userData ?? "")?.[0];
    return rows === undefined || new RegExp(row).test(rows);
  };
  return {
    interface: ({ id }) => !isScaled || names("INTERFACES", ` ${id} `),
    elasticIp: (id) => !isScaled || names("INTERFACES", ` ${id} \\d+ public`),
    volume: ({ id }) => names("VOLUMES", ` ${id} `),
    target: ({ arn, port, id }) =>
      !isScaled || names("TARGETS", `${arn} ${port} ${id?.startsWith("i-") ? "-" : "eni-"}`),
  };
}
