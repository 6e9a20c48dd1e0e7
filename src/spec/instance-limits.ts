import table from "./instance-limits.json";

export interface InstanceLimits {
  readonly interfaces: number;
  /** IPv4 addresses on one interface. */
  readonly addresses: number;
}

/**
 * The limits that EC2's DescribeInstanceTypes reports. The table lists types under "interfaces/addresses".
 * It lacks types that hold more than eight interfaces, and those are left to AWS.
 */
export function limitsOf(instanceType: string): InstanceLimits | undefined {
  const [limits] = Object.entries(table).find(([, types]) => ` ${types} `.includes(` ${instanceType} `)) ?? [];
  const [interfaces, addresses] = limits?.split("/").map(Number) ?? [];
  return interfaces && addresses ? { interfaces, addresses } : undefined;
}
