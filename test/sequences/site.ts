import type { Network } from "../lab";
import { type SimulatedLab, startSimulatedLab } from "../lab/simulated";
import { addImages } from "../simulation/images";
import { readsItsFiles } from "./in-place";

export interface Site extends SimulatedLab {
  network: Network;
}

/** A simulated lab with a network, for one operator after another. */
export async function startSite(): Promise<Site> {
  const site = await startSimulatedLab({ quirks: { firstLaunchFails: false } });
  addImages(site);
  readsItsFiles(site);
  return { ...site, network: await site.lab.network({ ipv6: true }) };
}
