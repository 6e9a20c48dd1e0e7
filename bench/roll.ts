/** How long each server is down during a roll, beside terminate-then-launch. Needs root, like the guest tests. */
import { setTimeout as sleep } from "node:timers/promises";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../test/roll/deployment";
import type { Outage } from "../test/roll/outages";

const BOOT_SECONDS = 30;
const PREPARE_SECONDS = 30;
const SHUTDOWN_SECONDS = 10;
const TARGET_RATIO = 0.25;
const SERVERS = ["a", "b"];

/** Slows every instance from now on, and the shutdown of those that run. */
function takeRealTime({ guests }: Site): void {
  const configure = guests.onLaunch;
  guests.onLaunch = (guest) => {
    configure?.(guest);
    delete guest.environment.BERTH_WATCHDOG_SECONDS;
    guest.environment.PREPARE_SECONDS = String(PREPARE_SECONDS);
    Object.assign(guest.faults, { bootDelay: BOOT_SECONDS * 1000, shutdownDelay: SHUTDOWN_SECONDS * 1000 });
  };
  for (const guest of guests.all()) guest.faults.shutdownDelay = SHUTDOWN_SECONDS * 1000;
}

async function roll(group: Deployment): Promise<Outage[]> {
  group.use("v2");
  return (await group.observe(() => group.tf.apply())).outages;
}

/** As an instance refresh does it: the launch starts at once, while the old instance still shuts down. */
async function terminateThenLaunch(group: Deployment): Promise<Outage[]> {
  const { lab, guests } = group.site;
  // These servers then come back between two handovers, and do not compete with one for the processor.
  await sleep(BOOT_SECONDS * 1000);
  const replace = async ([server, address]: [string, string]) => {
    const InstanceId = group.holder(server);
    const params = { InstanceId, ShouldDecrementDesiredCapacity: false };
    await lab.call("autoscaling", "TerminateInstanceInAutoScalingGroup", params);
    const match = new RegExp(`^${server} (?!${InstanceId})`);
    await guests.client.waitForReply(address, SERVICE.healthCheck.http, {
      match,
      intervalMs: 1000,
      timeoutMs: 300_000,
    });
  };
  const replaceAll = async () => {
    await Promise.all(Object.entries(group.addresses()).map(replace));
    await group.settle();
    await sleep(1000);
  };
  return (await group.observe(replaceAll)).outages;
}

/** Seconds for each server. */
function downtimes(outages: readonly Outage[]): number[] {
  return SERVERS.map((name) => {
    const own = outages.filter(({ server }) => server === name);
    const seconds = own.reduce((sum, { from, to }) => sum + to - from, 0) / 1000;
    if (own.length === 0 || !Number.isFinite(seconds)) throw new Error(`Server ${name} was not replaced.`);
    return seconds;
  });
}

async function main(): Promise<void> {
  const site = await startSite();
  try {
    const spec = { ...SERVICE, servers: SERVERS, prepare: "sleep ${PREPARE_SECONDS:-0}" };
    const deployPair = (name: string) =>
      Promise.all([
        Deployment.create(site, { name, ...spec }),
        Deployment.create(site, { name: `${name}-volume`, ...spec, ...VOLUME }),
      ]);
    const [rolled, terminated] = await Promise.all([deployPair("rolled"), deployPair("baseline")]);
    takeRealTime(site);
    const [rolls, baselines] = await Promise.all([
      Promise.all(rolled.map(roll)),
      Promise.all(terminated.map(terminateThenLaunch)),
    ]);

    console.log("| Server | Berth: seconds down (a, b) | Terminate, then launch | Longest ÷ shortest baseline |");
    console.log("| --- | --- | --- | --- |");
    for (const [index, label] of ["Without a volume", "With a volume"].entries()) {
      const [ours, theirs] = [downtimes(rolls[index]!), downtimes(baselines[index]!)];
      const list = (seconds: number[]) => seconds.map((it) => it.toFixed(1)).join(", ");
      const ratio = Math.max(...ours) / Math.min(...theirs);
      console.log(`| ${label} | ${list(ours)} | ${list(theirs)} | ${ratio.toFixed(2)} (target ${TARGET_RATIO}) |`);
    }
  } finally {
    await site.stop();
  }
}

void main();
