import { UserError } from "../errors";
import { copiesOf, type Group, ORIGINAL, own, type Server, type Volume } from "../spec";
import { volumeNameOf } from "./identities";
import type { Manifest } from "./manifest";

// A module's folder knows which volumes a server has had, so that no edit of restoreFrom loses one.

/** Fills in `keep`, where the spec leaves it out, with the volumes among the folder's `identities`. */
export function withKeptVolumes(group: Group, identities: readonly string[]): Group {
  const servers = group.servers.map((server) => {
    const volumes = group.volumes.map((volume) => {
      const sources = own(server.volumes, volume.name);
      return [volume.name, { ...sources, keep: sources?.keep ?? originsOf(server, volume, identities) }];
    });
    return { ...server, volumes: Object.fromEntries(volumes) as Server["volumes"] };
  });
  return { ...group, servers, running: servers.filter(({ retired }) => !retired) };
}

/** The volumes that would be made afresh in place of a restored one, since their original has been let go. */
export function emptiedVolumes({ servers, volumes }: Group, identities: readonly string[]): string[] {
  return servers.flatMap((server) =>
    volumes.flatMap((volume) => {
      const origins = originsOf(server, volume, identities);
      const usesOriginal = copiesOf(server, volume)[0]?.origin === ORIGINAL;
      return usesOriginal && origins.length > 0 && !origins.includes(ORIGINAL) ? volumeNameOf(server, volume) : [];
    }),
  );
}

/** Refuses two edits that nobody means, whatever the flags. `group` has its kept volumes filled in. */
export function refuseHastyRestores(before: Manifest, { servers, volumes }: Group): void {
  const inUse = Object.keys(before.madeWith ?? {});
  for (const server of servers) {
    for (const volume of volumes) {
      const [earlier] = originsOf(server, volume, inUse).slice(-1);
      const origins = copiesOf(server, volume).map(({ origin }) => origin);
      if (earlier === undefined || earlier === origins[0]) continue;
      const name = volumeNameOf(server, volume, earlier);
      if (!origins.includes(earlier)) {
        throw new UserError(
          `${name} is in use, and Terraform could destroy it before its successor exists. ` +
            `List ${earlier} in keep and apply. Let it go once the server has its other volume.`,
        );
      }
      if (origins[0] === ORIGINAL && server.retired === !!own(before.launches, server.name)) {
        throw new UserError(
          `${name} would give way to the data from before its restore. Move restoreFrom with the server, ` +
            `between servers and retired. To go back, do that in a change of its own.`,
        );
      }
    }
  }
}

function originsOf(server: Server, volume: Volume, identities: readonly string[]): string[] {
  const restored = volumeNameOf(server, volume, "");
  const hasOriginal = identities.includes(volumeNameOf(server, volume)) || own(server.volumes, volume.name)?.id;
  return [
    ...(hasOriginal ? [ORIGINAL] : []),
    ...identities.filter((name) => name.startsWith(restored)).map((name) => name.slice(restored.length)),
  ];
}
