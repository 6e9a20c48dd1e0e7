/** How long the lab's AWS takes, in milliseconds, on top of what the hypervisor takes. */
export interface Timing {
  /** In `pending`. */
  boot: number;
  /** In `stopping` or `shutting-down`. */
  shutdown: number;
  /** From `terminated` until interfaces and volumes are free. */
  release: number;
  attach: number;
  detach: number;
  /** From a failed or abandoned launch to the group's next try. */
  relaunch: number;
  /** Between a load balancer's health checks. */
  healthCheck: number;
  /** The length of one second of a hook's heartbeat, a grace period or a deregistration delay. */
  second: number;
}

export const DEFAULT_TIMING: Timing = {
  boot: 100,
  shutdown: 1000,
  release: 200,
  attach: 50,
  detach: 50,
  relaunch: 3000,
  healthCheck: 500,
  second: 1000,
};

/** Behaviour that AWS does not document. */
export interface Quirks {
  /** A group that is scaled in leaves an instance in Pending:Wait alone until its hook ends. */
  scaleInWaitsForHook: boolean;
  /** The most results in one reply to a Describe call that names no ids. */
  pageSize: number;
  /** Left out, EC2's replies are compact and the other services' are indented. */
  indentXml?: boolean;
}

export const DEFAULT_QUIRKS: Quirks = { scaleInWaitsForHook: true, pageSize: 1000 };
