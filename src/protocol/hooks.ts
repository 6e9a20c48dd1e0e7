/** The lifecycle hooks of an Auto Scaling group, which the module creates and the agent completes. */
export const HOOK = {
  launch: "berth-launch",
  terminate: "berth-terminate",
} as const;
