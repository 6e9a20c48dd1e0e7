import { paginateDescribeSnapshots, type Volume } from "@aws-sdk/client-ec2";
import { type Aws, chunks, collect, LARGEST_PAGE, mapGently, tagsOf } from "../aws";
import { TAG } from "../protocol";
import type { GroupStatus, ServerStatus, VolumeStatus } from "./model";

const MAX_FILTER_VALUES = 200;

/**
 * Terraform marks a volume as kept when a restore begins. It is still the server's for as long as the server's instance
 * holds it, as after a restore that failed.
 */
export function describeVolumes(
  all: readonly Volume[],
  instanceId: string | undefined,
): Pick<ServerStatus, "volumes" | "keptVolumes"> {
  const described = all.map(describeVolume).sort((a, b) => a.name.localeCompare(b.name));
  const keptIds = all.filter(({ Tags }) => !tagsOf(Tags)[TAG.volume]).map(({ VolumeId }) => VolumeId);
  const kept = described.filter(({ id }) => keptIds.includes(id));
  const isHeld = ({ holder }: VolumeStatus): boolean => holder === instanceId;
  const volumes = [...new Set(described.map(({ name }) => name))].flatMap((name) => {
    const copies = described.filter((it) => it.name === name);
    const wanted = copies.filter((it) => !kept.includes(it));
    const stillHeld = copies.filter((it) => kept.includes(it) && isHeld(it));
    return stillHeld.length > 0 && !wanted.some(isHeld) ? stillHeld : wanted;
  });
  return { volumes, keptVolumes: described.filter((volume) => !volumes.includes(volume)) };
}

function describeVolume(volume: Volume): VolumeStatus {
  const attachment = volume.Attachments?.find(({ State }) => State === "attached" || State === "busy");
  const tags = tagsOf(volume.Tags);
  return {
    name: tags[TAG.volume] ?? tags[TAG.kept] ?? "",
    id: volume.VolumeId ?? "",
    holder: attachment?.InstanceId ?? null,
    deleteOnTermination: !!attachment?.DeleteOnTermination,
    fromSnapshot: volume.SnapshotId || undefined,
  };
}

/** Adds each volume's latest snapshot, whoever took it. */
export async function withSnapshots<Group extends GroupStatus>(aws: Aws, group: Group): Promise<Group> {
  const ids = group.servers.flatMap(({ volumes, keptVolumes }) => [...volumes, ...keptVolumes]).map(({ id }) => id);
  const found = await mapGently(chunks(ids, MAX_FILTER_VALUES), (Values) => {
    const Filters = [
      { Name: "volume-id", Values },
      { Name: "status", Values: ["completed"] },
    ];
    const pages = paginateDescribeSnapshots(
      { client: aws.ec2, pageSize: LARGEST_PAGE.snapshots },
      { OwnerIds: ["self"], Filters },
    );
    return collect(pages, (page) => page.Snapshots);
  });
  const snapshots = found.flat().sort((a, b) => Number(a.StartTime) - Number(b.StartTime));
  const latest = new Map(
    snapshots.map((it) => [it.VolumeId, { id: it.SnapshotId ?? "", takenAt: it.StartTime?.toISOString() ?? "" }]),
  );
  const add = (volume: VolumeStatus): VolumeStatus => ({ ...volume, latestSnapshot: latest.get(volume.id) ?? null });
  const servers = group.servers.map((it) => ({
    ...it,
    volumes: it.volumes.map(add),
    keptVolumes: it.keptVolumes.map(add),
  }));
  return { ...group, servers };
}
