import { copiesOf, type Group, ORIGINAL, own, type Server, type Volume } from "../spec";
import { volumeNameOf } from "./identities";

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

function originsOf(server: Server, volume: Volume, identities: readonly string[]): string[] {
  const restored = volumeNameOf(server, volume, "");
  const hasOriginal = identities.includes(volumeNameOf(server, volume)) || own(server.volumes, volume.name)?.id;
  return [
    ...(hasOriginal ? [ORIGINAL] : []),
    ...identities.filter((name) => name.startsWith(restored)).map((name) => name.slice(restored.length)),
  ];
}
