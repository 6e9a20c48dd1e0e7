import type { Group, Lab, Tags } from "../lab";
import type { Guest } from "../lab/guest";

/** The instances in warm pools that have not begun to leave. */
export function sparesOf(lab: Lab, tags: Tags): string[] {
  const members = lab.groups(tags).flatMap(({ pool }) => pool?.members ?? []);
  return members.filter(({ state }) => !state.includes("Terminating")).map(({ instanceId }) => instanceId);
}

/** Waits until the server's spare has heard it, and Auto Scaling could draw that spare. */
export async function watchingSpare<Spare>(
  lab: Lab,
  guests: { get(id: string): Spare },
  tags: Tags,
  timeoutMs = 180_000 * lab.clock.scale,
): Promise<Spare> {
  const watcherOf = ({ pool, tags }: Group) =>
    pool?.members.find(
      ({ instanceId, state }) =>
        state === "Warmed:Running" && tags["berth:state:spare"]?.startsWith(`${instanceId} ready `),
    )?.instanceId;
  const watcher = () => lab.groups(tags).map(watcherOf).find(Boolean);
  return guests.get(await lab.waitFor("a spare that watches", watcher, timeoutMs));
}

/** Stops the host's every process, while its kernel goes on. Returns the function that thaws it. */
export function freeze(lab: Lab, guest: Guest): () => void {
  lab.impair(guest.id);
  const resume = guest.hang();
  return () => {
    guest.machine.instance.impaired = false;
    resume();
  };
}
