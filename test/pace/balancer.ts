import type { SimulatedLab } from "../lab/simulated";

export interface Traffic {
  sent: number;
  /** What went wrong with each request that failed. */
  failed: string[];
}

/** Sends five requests a second to the healthy targets in turn, for as long as `action` takes. */
export async function balance({ lab, guests, clock }: SimulatedLab, action: () => Promise<unknown>): Promise<Traffic> {
  const traffic: Traffic = { sent: 0, failed: [] };
  const send = (): void => {
    const healthy = lab.world.targets.filter(({ state }) => state === "healthy");
    const address = healthy[traffic.sent++ % healthy.length]?.id;
    const eni = lab.interfaces().findLast(({ privateIps }) => privateIps.includes(address ?? ""));
    if (!eni) traffic.failed.push("no healthy target");
    else if (!guests.answering(eni)) traffic.failed.push(`no reply from ${address}`);
  };

  let isOver = false;
  const done = action().finally(() => (isOver = true));
  const sending = async () => {
    for (; !isOver; await clock.sleep(200)) send();
  };
  void sending();
  await done;
  return traffic;
}
