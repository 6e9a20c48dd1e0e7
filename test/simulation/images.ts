import type { SimulatedGuest, SimulatedLab } from "../lab/simulated";

/** How the spec's scripts fare on each image. */
const CONDUCT = {
  v1() {},
  v2() {},
  v3() {},
  unprepared(guest: SimulatedGuest) {
    guest.scripts.prepare = () => guest.after(5000, 1);
  },
  unstartable(guest: SimulatedGuest) {
    guest.scripts.start = () => guest.after(2000, 1);
  },
  unhealthy(guest: SimulatedGuest) {
    guest.isSick = true;
  },
  /** It passes its check for ten seconds. */
  crashing(guest: SimulatedGuest) {
    const { start } = guest.scripts;
    guest.scripts.start = () => {
      void guest.sleep(12_000).then(() => (guest.isSick = true));
      return start();
    };
  },
};

export type Image = keyof typeof CONDUCT;

export const BAD_IMAGES: readonly Image[] = ["unprepared", "unstartable", "unhealthy", "crashing"];

export const imageId = (image: Image): string => `ami-0${Buffer.from(image.padEnd(8)).toString("hex", 0, 8)}`;

export function addImages({ lab, guests }: SimulatedLab): void {
  for (const image of Object.keys(CONDUCT) as Image[]) lab.image(image, { id: imageId(image) });
  guests.onLaunch = (guest) => CONDUCT[lab.world.images.get(guest.machine.instance.imageId)!.name as Image](guest);
}
