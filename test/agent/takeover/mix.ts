import fc from "fast-check";
import type { Call, Fault } from "../../lab";
import type { Guest } from "../../lab/guest";
import { KILL_POINTS, killAt } from "./kill";
import type { Rig } from "./rig";
import type { Launch, Server } from "./server";

const sometimes = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const delay = sometimes(fc.integer({ min: 200, max: 3000 }));

const mixes = fc.record({
  cause: fc.constantFrom("apply", "apply", "two applies", "recycled", "terminated", "all gone", "bad image"),
  predecessor: sometimes(fc.constantFrom("hangs", "sticks")),
  recoversAfter: fc.integer({ min: 1000, max: 6000 }),
  api: fc.subarray(["throttle", "server-error", "lost-reply", "unreachable"] as const),
  /** Which calls the faults of `api` hit: one in this many, each. */
  rarity: fc.integer({ min: 5, max: 12 }),
  staleMs: delay,
  guest: fc.record({
    credentialsDelay: delay,
    metadataLag: delay,
    linkDelay: delay,
    diskDelay: delay,
    bootDelay: delay,
  }),
  killedAt: fc.subarray(KILL_POINTS, { maxLength: 2 }),
  rebootsAt: fc.option(fc.constantFrom("decide", "fence", "take", "health", "watch"), { nil: undefined, freq: 2 }),
});

export type Mix = typeof mixes extends fc.Arbitrary<infer Value> ? Value : never;

/** A seed always gives the same faults. When each of them strikes still depends on the machine. */
export function mixOf(seed: number): Mix {
  return fc.sample(fc.noBias(mixes), { seed, numRuns: 1 })[0]!;
}

/** Replaces the server under the mix's faults. Every one of them passes, so the server has to end up in service. */
export async function playMix(rig: Rig, server: Server, seed: number): Promise<void> {
  const mix = mixOf(seed);
  const old = await server.reset();
  if (mix.cause === "all gone") await server.clear();
  else troublePredecessor(rig, old, mix);
  troubleApi(rig, server, mix, seed);
  const environment = Object.assign({}, ...mix.killedAt.map((point) => killAt(rig, server, point)));

  if (mix.cause === "bad image") {
    const LAB_PREPARE = `${environment.LAB_PREPARE ?? ""}\nexit 1`;
    await server.abandoned(await server.launch({ faults: mix.guest, environment: { ...environment, LAB_PREPARE } }));
    await server.inService(old);
    return;
  }
  const successor = await startSuccessor(rig, server, old, mix.cause, { faults: mix.guest, environment });
  if (mix.rebootsAt) {
    await successor.waitForConsole(new RegExp(`step ${mix.rebootsAt}|FAILED`));
    await successor.reboot();
  }
  await server.inService(successor);
  await server.clear(successor);
  const registered = rig.lab.world.targets.filter(
    ({ id, state }) => server.addresses.includes(id) && state !== "draining",
  );
  const wanted = server.enis.filter(({ tags }) => tags["berth:target:web"]);
  if (registered.length !== wanted.length) throw new Error(`${successor.id} is not registered.\n${server.consoles()}`);
}

async function startSuccessor(
  rig: Rig,
  server: Server,
  old: Guest,
  cause: Mix["cause"],
  launch: Launch,
): Promise<Guest> {
  if (cause === "two applies") await server.launch({ faults: launch.faults });
  if (cause !== "recycled" && cause !== "terminated") return server.launch(launch);

  const next = server.nextGuest(server.groupOf(old).name, launch);
  if (cause === "terminated") await rig.lab.call("ec2", "TerminateInstances", { InstanceId: [old.id] });
  else await server.recycle(old);
  return next;
}

function troublePredecessor(rig: Rig, old: Guest, { predecessor, recoversAfter }: Mix): void {
  if (!predecessor) return;
  const recover = predecessor === "hangs" ? old.hang() : rig.lab.stickShutdown(old.id);
  setTimeout(recover, recoversAfter).unref();
}

function troubleApi(rig: Rig, server: Server, { api, rarity, staleMs }: Mix, seed: number): void {
  const isOurs = ({ caller }: Call): boolean =>
    rig.lab.world.instances.get(caller)!.tags["berth:group"] === server.tags["berth:group"];
  const dice = fc.sample(fc.noBias(fc.nat(rarity - 1)), { seed, numRuns: 997 });
  let thrown = 0;
  const faults: Fault[] = api.map((kind) => ({
    kind,
    when: (call) => isOurs(call) && dice[thrown++ % dice.length] === 0,
  }));
  if (staleMs) faults.push({ kind: "stale", ms: staleMs, when: isOurs });
  for (const fault of faults) rig.inject(fault);
}
