import type { Rig } from "./rig";
import type { Server } from "./server";

/** In the order of a launch. Lower case is one of the user's scripts; the rest are the agent's calls. */
export const KILL_POINTS = [
  "DescribeInstances",
  "prepare",
  "CreateOrUpdateTags",
  "DeregisterTargets",
  "SetDesiredCapacity",
  "AttachVolume",
  "AttachNetworkInterface",
  "start",
  "health",
  "RegisterTargets",
  "CompleteLifecycleAction",
];

/**
 * Arranges for the agent of the server's next guest to be killed once, and returns the environment that it needs.
 * A call still takes effect, so the agent has changed something and never learns of it.
 */
export function killAt(rig: Rig, server: Server, point: string): Record<string, string> {
  if (/^[a-z]/.test(point)) {
    const kill = "systemctl kill --signal=KILL --kill-who=main attach-eni";
    return { [`LAB_${point.toUpperCase()}`]: `if mkdir /run/killed-${point} 2>/dev/null; then ${kill}; fi` };
  }
  const earlier = new Set(rig.guests.all().map(({ id }) => id));
  rig.inject(
    {
      kind: "hold",
      action: point,
      times: 1,
      when: ({ caller }) => !earlier.has(caller) && rig.lab.instances(server.tags).some(({ id }) => id === caller),
      // An agent that is between two lives cannot be killed.
      until: ({ caller }) =>
        rig.guests
          .get(caller)
          .killAgent()
          .catch(() => {}),
    },
    server,
  );
  return {};
}
