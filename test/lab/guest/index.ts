import { Lab } from "..";
import { Guests } from "./guests";
import { Vpc } from "./vpc";

export { BYTES_PER_GIB } from "./disks";
export type { Guest, GuestFaults } from "./guest";
export { Guests } from "./guests";

export interface GuestLab {
  lab: Lab;
  guests: Guests;
}

/** A lab whose instances run their user data. `lab.stop()` discards the guests too. */
export async function startGuestLab(options: Parameters<typeof Lab.start>[0] = {}): Promise<GuestLab> {
  const guests = new Guests(await Vpc.create());
  try {
    const lab = await Lab.start({ ...options, hypervisor: guests });
    await guests.connect(lab);
    return { lab, guests };
  } catch (error) {
    await guests.close();
    throw error;
  }
}
