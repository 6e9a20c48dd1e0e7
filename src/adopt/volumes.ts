import { diskSettingsOf } from "./disks";
import { commonest, type Draft, isSame } from "./draft";
import { type FoundServer, type FoundVolume, pinnableVolumes } from "./found";

type Settings = NonNullable<Draft["spec"]["volumes"]>[string];

export function adoptVolumes(draft: Draft): void {
  const { fleet, spec } = draft;
  const devices = pinnableVolumes(fleet[0]).map(({ device }) => device);
  for (const device of devices) {
    const name = devices.length === 1 ? "data" : device.slice("/dev/".length);
    const holders = fleet.flatMap((server) =>
      server.volumes.filter((found) => found.device === device).map((found) => ({ server, found })),
    );
    const settings = commonest(holders.map(({ found }) => settingsOf(found)));
    (spec.volumes ??= {})[name] = settings;
    for (const { server, found } of holders) adoptVolume(draft, server, name, found, settings);
  }

  for (const server of fleet) {
    for (const { id, device, volume } of server.volumes.filter((found) => !devices.includes(found.device))) {
      const cause = volume.MultiAttachEnabled ? "allows several instances" : "is not on /dev/sdb to /dev/sdz";
      draft.note("first replacement", server, `${id} (${device}) ${cause}, so the spec lacks it. Attach it yourself.`);
    }
  }
}

function adoptVolume(draft: Draft, server: FoundServer, name: string, found: FoundVolume, settings: Settings): void {
  const { id, device, volume } = found;
  const own = (draft.of(server).volumes ??= {});
  if (isSame(settingsOf(found), settings) && !volume.OutpostArn) {
    own[name] = { tags: draft.ownTags(server, id, volume.Tags) };
    draft.import("aws_ebs_volume", [server.name, name], id);
  } else {
    own[name] = { id };
    const text = `${id} differs from volumes.${name} in size, type, speed, key or place`;
    draft.note("never", server, `${text}, so it is used by id and not imported.`);
  }
  if (!draft.takesOver) draft.import("aws_volume_attachment", [server.name, name], `${device}:${id}:${server.id}`);
  const fix = `Set mountPoint and filesystem in volumes.${name}, or the successor leaves it unmounted.`;
  draft.note("first replacement", server, `AWS does not know where ${device} is mounted. ${fix}`);
}

function settingsOf({ device, volume }: FoundVolume): Settings {
  return { sizeGib: volume.Size ?? 0, deviceName: device, ...diskSettingsOf(volume) };
}
