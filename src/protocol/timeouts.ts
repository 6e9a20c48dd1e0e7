export const SECONDS = {
  /** The defaults of `rollout.healthTimeoutSeconds` and `rollout.stopTimeoutSeconds`. */
  health: 300,
  stop: 60,
  /** The limit of the script `stepDown`. */
  stepDown: 60,
  /** For an agent to notice a request, and to step down. */
  request: 150,
} as const;

interface Timeouts {
  readonly launchTimeoutSeconds: number;
  readonly healthTimeoutSeconds: number;
  readonly stopTimeoutSeconds: number;
}

/** The value of `TAG.timeouts`. */
export const timeoutsTagOf = (it: Timeouts): string => `${it.healthTimeoutSeconds} ${it.stopTimeoutSeconds}`;

export const extraStopSecondsOf = (it: Timeouts): number => Math.max(0, it.stopTimeoutSeconds - SECONDS.stop);

/** The launch timeout allows for the default timeouts, and what is above them comes on top. The agent adds the same. */
export function launchSecondsOf(it: Timeouts): number {
  return it.launchTimeoutSeconds + Math.max(0, it.healthTimeoutSeconds - SECONDS.health) + extraStopSecondsOf(it);
}
