import { servicesOf, usesLoader } from "../agent";
import { type Group, namesOf, ownPartsOf } from "../spec";
import { hashOf } from "./manifest";

// What holds for a group for as long as its spec stays so. It is said once, and again when it changes.

export function noticesOf(group: Group): string[] {
  const loader =
    "This group uses the loader: at its first boot, a server fetches the agent and the scripts from SSM documents.\n" +
    `From eth0 it must reach these AWS APIs, by a NAT gateway, a public address or VPC endpoints: ${servicesOf(group).join(", ")}.`;
  const kept = keptVolumesOf(group);
  const keeping = ["These volumes are not in use, and stay until keep in the spec leaves them out:", ...kept].join(
    "\n  ",
  );
  return [...(usesLoader(group) ? [loader] : []), ...(kept.length > 0 ? [keeping] : []), ...(group.notes ?? [])];
}

export function keptVolumesOf(group: Group): string[] {
  return namesOf(ownPartsOf(group).filter(({ kind, heldAtLaunch }) => kind === "volume" && !heldAtLaunch));
}

export const markOf = (notice: string): string => hashOf(notice).slice(0, 8);
