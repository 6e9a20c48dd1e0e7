import type { Group } from "../group";
import { drainOfLaunch, usableSeconds } from "../launch-time";
import type { Problem } from "../problems";

export function* launchTimeRules({ spec, lifecycle, minHealthySeconds }: Group): Iterable<Problem> {
  const timeout = spec.rollout.launchTimeoutSeconds;
  const drain = drainOfLaunch(spec, lifecycle);
  const needed = drain + minHealthySeconds;
  const usable = usableSeconds(timeout, lifecycle);
  if (needed < usable) return;

  let enough = timeout;
  while (usableSeconds(enough, lifecycle) <= needed) enough++;
  const waits = [
    ...(drain > 0 ? [`drain for ${drain} s`] : []),
    ...(minHealthySeconds > 0 ? [`stay healthy for ${minHealthySeconds} s`] : []),
  ];
  yield {
    path: drain > 0 && minHealthySeconds < usable ? ["drainSeconds"] : ["rollout", "minHealthySeconds"],
    message:
      `A launch has under ${usable} s of its ${timeout} to boot and ${waits.join(" and ")}, so none could finish. ` +
      `Lower this, or raise rollout.launchTimeoutSeconds to at least ${enough} plus the time to boot.`,
  };
}
