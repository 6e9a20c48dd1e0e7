import { UserError } from "../errors";
import { copiesOf, type Group, ORIGINAL, own, type Server, type Volume, volumeNameOf } from "../spec";
import type { Manifest } from "./manifest";

// A module's folder knows which volumes a server has had, so it can refuse an edit of restoreFrom that would lose one.

/** The volumes that would be made afresh, since the spec names an original that has been let go. */
export function emptiedVolumes({ servers, volumes }: Group, identities: readonly string[]): string[] {
  return servers.flatMap((server) =>
    volumes.flatMap((volume) => {
      const origins = originsOf(server, volume, identities);
      const namesOriginal = copiesOf(server, volume).some(({ origin }) => origin === ORIGINAL);
      return namesOriginal && origins.length > 0 && !origins.includes(ORIGINAL) ? volumeNameOf(server, volume) : [];
    }),
  );
}

/** What the spec has to say for each server that would lose an earlier volume. */
export function keepLinesOf({ servers, volumes }: Group, identities: readonly string[]): string[] {
  return servers.flatMap((server) =>
    volumes.flatMap((volume) => {
      const named = copiesOf(server, volume).map(({ origin }) => origin);
      const dropsOne = originsOf(server, volume, identities).some((origin) => !named.includes(origin));
      return dropsOne ? keepLineOf(server, volume, identities) : [];
    }),
  );
}

function keepLineOf(server: Server, volume: Volume, identities: readonly string[]): string {
  const inUse = copiesOf(server, volume)[0]?.origin;
  const earlier = originsOf(server, volume, identities).filter((origin) => origin !== inUse);
  return `To keep the earlier ones, give volume ${volume.name} of server ${server.name} keep: [${earlier.join(", ")}].`;
}

/** Refuses two edits that nobody means, whatever the flags. */
export function refuseHastyRestores(before: Manifest, { servers, volumes }: Group): void {
  const inUse = Object.keys(before.madeWith ?? {});
  for (const server of servers) {
    for (const volume of volumes) {
      const [earlier] = originsOf(server, volume, inUse).slice(-1);
      const origins = copiesOf(server, volume).map(({ origin }) => origin);
      if (earlier === undefined || earlier === origins[0]) continue;
      const name = volumeNameOf(server, volume, earlier);
      if (origins[0] === ORIGINAL && server.retired === !!own(before.launches, server.name)) {
        throw new UserError(
          `${name} would give way to the data from before its restore. Move restoreFrom with the server, ` +
            `between servers and retired. To go back, do that in a change of its own.`,
        );
      }
      if (!origins.includes(earlier)) {
        throw new UserError(
          `${name} is in use, and Terraform could destroy it before its successor exists. ` +
            `${keepLineOf(server, volume, before.identities)} Apply that. Let it go once the server has its other volume.`,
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
