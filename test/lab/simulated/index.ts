import { randomUUID } from "node:crypto";
import { Lab, type LabOptions } from "../lab";
import { Fleet } from "./fleet";
import { VirtualClock } from "./virtual-clock";

export type { Fleet } from "./fleet";
export type { Script, SimulatedGuest } from "./guest";
export type { VirtualClock } from "./virtual-clock";

export interface SimulatedLab {
  lab: Lab;
  guests: Fleet;
  clock: VirtualClock;
}

/** A lab at AWS's pace under a virtual clock, whose instances run the real agent's decisions. */
export async function startSimulatedLab(options: LabOptions = {}): Promise<SimulatedLab> {
  const { seed = randomUUID() } = options;
  const clock = new VirtualClock();
  const guests = new Fleet(clock, seed);
  // The provider cannot wait for an interface among very many. Its own pauses and retries would take real time.
  const quirks = { manyInterfaces: false, replySeed: undefined, rateLimits: undefined, ...options.quirks };
  const lab = await Lab.start({
    profile: "aws",
    providerPauses: false,
    ...options,
    quirks,
    seed,
    clock,
    hypervisor: guests,
  });
  return { lab, guests, clock };
}
