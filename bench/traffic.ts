import type { GuestLab } from "../test/lab/guest";

export interface Traffic {
  sent: number;
  /** What went wrong with each request that failed. */
  failed: string[];
}

/** Sends five requests a second to a target group's healthy addresses in turn, until the returned function is called. */
export function balance({ lab, guests }: GuestLab, groupArn: string): () => Promise<Traffic> {
  const requests: Promise<string | undefined>[] = [];
  const send = async (): Promise<string | undefined> => {
    const healthy = lab.world.targets.filter((it) => it.groupArn === groupArn && it.state === "healthy");
    const target = healthy[requests.length % healthy.length];
    if (!target) return "no healthy target";
    return (await guests.client.get(target.id, target.port, "/", 10_000)) ? undefined : `no reply from ${target.id}`;
  };
  const timer = setInterval(() => requests.push(send()), 200).unref();

  return async () => {
    clearInterval(timer);
    return { sent: requests.length, failed: (await Promise.all(requests)).filter((fault) => fault !== undefined) };
  };
}
