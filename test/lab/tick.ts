import { setTimeout as sleep } from "node:timers/promises";

let next: Promise<void> | undefined;

/** The pause of everything that polls. They share one timer, since waking the process costs more than their looks. */
export function tick(): Promise<void> {
  return (next ??= sleep(50).then(() => (next = undefined)));
}
