import { volumesOf, type Params, type Snapshot, type Tags, type Volume, type World } from "../world";
import { ACCOUNT_ID, newId, type Actions } from "./cloud";
import { find, select, tagSet, tagsFor, type Filters } from "./describe";
import { encryptionOf } from "./encryption";
import { ec2Page } from "./paging";
import { refuse } from "./wire";

/** A volume from CreateVolume's parameters or a block device mapping. The caller puts it into the world. */
export function buildVolume(world: World, params: Params, zone: string, tags: Tags): Volume {
  const snapshot = params.SnapshotId ? find(world.snapshots, params.SnapshotId) : undefined;
  const sizeGib = Number(params.Size ?? params.VolumeSize ?? snapshot?.sizeGib ?? refuse("MissingParameter", "size"));
  if (snapshot && sizeGib < snapshot.sizeGib) refuse("InvalidParameterValue", `Volume is smaller than ${snapshot.id}`);
  const type = params.VolumeType ?? "gp2";
  // [EC2 API, CreateVolume]
  if (params.Iops && !["gp3", "io1", "io2"].includes(type))
    refuse("InvalidParameterCombination", `iops is not for ${type}`);
  if (params.Throughput && type !== "gp3") refuse("InvalidParameterCombination", `throughput is not for ${type}`);
  return {
    id: newId("vol"),
    zone,
    sizeGib,
    type,
    iops: Number(params.Iops ?? { gp3: 3000, gp2: Math.max(100, 3 * sizeGib) }[type as string]) || undefined,
    throughput: type === "gp3" ? Number(params.Throughput ?? 125) : undefined,
    ...encryptionOf(world, params, snapshot),
    snapshotId: snapshot?.id,
    createTime: new Date().toISOString(),
    tags,
    root: false,
  };
}

function describeAttachment({ id, attachment }: Volume): Params {
  const { instanceId, device, state, time, deleteOnTermination } = attachment!;
  return { volumeId: id, instanceId, device, status: state, attachTime: time, deleteOnTermination };
}

function describeVolume(volume: Volume): Params {
  return {
    volumeId: volume.id,
    size: volume.sizeGib,
    snapshotId: volume.snapshotId ?? "",
    availabilityZone: volume.zone,
    status: volume.attachment ? "in-use" : "available",
    createTime: volume.createTime,
    attachmentSet: volume.attachment ? [describeAttachment(volume)] : [],
    tagSet: tagSet(volume.tags),
    volumeType: volume.type,
    iops: volume.iops,
    encrypted: volume.encrypted,
    kmsKeyId: volume.kmsKeyId,
    multiAttachEnabled: false,
    throughput: volume.throughput,
  };
}

function describeSnapshot(snapshot: Snapshot): Params {
  const { id, volumeId, sizeGib, encrypted, kmsKeyId, description, startTime, tags } = snapshot;
  const fixed = { status: "completed", progress: "100%", ownerId: ACCOUNT_ID, storageTier: "standard" };
  return {
    snapshotId: id,
    volumeId,
    volumeSize: sizeGib,
    encrypted,
    kmsKeyId,
    description,
    startTime,
    ...fixed,
    tagSet: tagSet(tags),
  };
}

const describeModification = ({ id, sizeGib }: Volume): Params => ({
  volumeId: id,
  modificationState: "completed",
  targetSize: sizeGib,
});

const FILTERS: Filters<Volume> = {
  "volume-id": (volume) => volume.id,
  "availability-zone": (volume) => volume.zone,
  "attachment.instance-id": (volume) => volume.attachment?.instanceId,
  "attachment.device": (volume) => volume.attachment?.device,
  "attachment.delete-on-termination": (volume) => volume.attachment?.deleteOnTermination,
  "attachment.status": (volume) => volume.attachment?.state,
  status: (volume) => (volume.attachment ? "in-use" : "available"),
};

export const volumeActions: Actions = {
  CreateVolume(params, { world }) {
    const volume = buildVolume(world, params, params.AvailabilityZone, tagsFor("volume", params));
    world.volumes.set(volume.id, volume);
    return describeVolume(volume);
  },

  DescribeVolumes(params, { cloud, world }) {
    const source = { items: world.volumes, ids: params.VolumeId, filters: FILTERS };
    const [volumes, nextToken] = ec2Page(cloud, "DescribeVolumes", params, source);
    return { volumeSet: volumes.map(describeVolume), nextToken };
  },

  // [EC2 API, DeleteVolume]
  DeleteVolume({ VolumeId }, { cloud, world }) {
    const { id, attachment } = find(world.volumes, VolumeId);
    if (attachment) refuse("VolumeInUse", `Volume ${id} is currently attached to ${attachment.instanceId}`);
    world.volumes.delete(id);
    cloud.event("volume", id, "deleted");
    return { return: true };
  },

  // [EC2 API, AttachVolume; EC2 errors: VolumeInUse, InvalidVolume.ZoneMismatch, InvalidDevice.InUse]
  AttachVolume({ VolumeId, InstanceId, Device }, { cloud, world }) {
    const volume = find(world.volumes, VolumeId);
    const instance = find(world.instances, InstanceId);
    if (!Device) refuse("MissingParameter", "The request must contain the parameter device");
    if (instance.state !== "running" && instance.state !== "stopped")
      refuse("IncorrectState", `Instance '${instance.id}' is not 'running'.`);
    if (volume.attachment) refuse("VolumeInUse", `${volume.id} is already attached to an instance`);
    if (volume.zone !== instance.zone) {
      refuse(
        "InvalidVolume.ZoneMismatch",
        `The volume '${volume.id}' is not in the same availability zone as instance '${instance.id}'`,
      );
    }
    if (volumesOf(world, instance.id).some(({ attachment }) => attachment!.device === Device)) {
      refuse("InvalidDevice.InUse", `Attachment point ${Device} is already in use`);
    }
    cloud.hosts.get(instance.id)!.attachVolume(volume, Device);
    return describeAttachment(volume);
  },

  // [EC2 API, DetachVolume; EC2 errors: IncorrectState, InvalidAttachment.NotFound]
  DetachVolume({ VolumeId, InstanceId, Force }, { cloud, world }) {
    const volume = find(world.volumes, VolumeId);
    const holder = volume.attachment?.instanceId;
    if (!holder) refuse("IncorrectState", `Volume '${volume.id}' is in the 'available' state.`);
    if (InstanceId && InstanceId !== holder) {
      refuse("InvalidAttachment.NotFound", `The volume ${volume.id} is not attached to instance ${InstanceId}`);
    }
    cloud.hosts.get(holder)!.detachVolume(volume, Force === "true");
    return describeAttachment(volume);
  },

  // [EC2 API, ModifyVolume]: a volume only grows.
  async ModifyVolume({ VolumeId, Size, VolumeType, Iops, Throughput }, { cloud, world }) {
    const volume = find(world.volumes, VolumeId);
    // [terraform-provider-aws#31044]
    if (!(Size ?? VolumeType ?? Iops ?? Throughput)) {
      refuse(
        "InvalidParameterValue",
        "Invalid input: Must specify at least one of size, type, iops, throughput or multi-attach.",
      );
    }
    const grows = Number(Size) > volume.sizeGib;
    if (Number(Size) < volume.sizeGib) refuse("InvalidParameterValue", "New size cannot be smaller than existing size");
    if (grows) volume.sizeGib = Number(Size);
    if (VolumeType) volume.type = VolumeType;
    if (Iops) volume.iops = Number(Iops);
    if (Throughput) volume.throughput = Number(Throughput);
    if (grows && !volume.root) await cloud.hypervisor.resizeVolume?.(volume);
    return { volumeModification: describeModification(volume) };
  },

  DescribeVolumesModifications: ({ VolumeId, Filter }, { world }) => ({
    volumeModificationSet: select(world.volumes, VolumeId, Filter, FILTERS).map(describeModification),
  }),

  async CreateSnapshot(params, { cloud, world }) {
    const volume = find(world.volumes, params.VolumeId);
    const { id: volumeId, sizeGib, encrypted, kmsKeyId } = volume;
    const own = { id: newId("snap"), description: params.Description ?? "", tags: tagsFor("snapshot", params) };
    const snapshot = { ...own, volumeId, sizeGib, encrypted, kmsKeyId, startTime: new Date().toISOString() };
    await cloud.hypervisor.snapshotVolume?.(volume, snapshot);
    world.snapshots.set(snapshot.id, snapshot);
    return describeSnapshot(snapshot);
  },

  DescribeSnapshots(params, { cloud, world }) {
    const filters: Filters<Snapshot> = {
      "snapshot-id": (snapshot) => snapshot.id,
      "volume-id": (snapshot) => snapshot.volumeId,
      "volume-size": (snapshot) => String(snapshot.sizeGib),
      status: () => "completed",
    };
    const source = { items: world.snapshots, ids: params.SnapshotId, filters };
    const [snapshots, nextToken] = ec2Page(cloud, "DescribeSnapshots", params, source);
    return { snapshotSet: snapshots.map(describeSnapshot), nextToken };
  },

  DeleteSnapshot: ({ SnapshotId }, { world }) => ({
    return: world.snapshots.delete(find(world.snapshots, SnapshotId).id),
  }),
};
