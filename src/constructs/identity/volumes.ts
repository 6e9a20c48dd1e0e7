import { DataAwsEbsVolume } from "@cdktf/provider-aws/lib/data-aws-ebs-volume";
import { EbsVolume } from "@cdktf/provider-aws/lib/ebs-volume";
import { at, call, type Expression, hcl, lookup, text, type Value, type ValueMap } from "../../hcl";
import { TAG } from "../../protocol";
import { copiesOf, fixedKeyOf, labelOf, ORIGINAL, own, type Server, type Volume, type VolumeCopy } from "../../spec";
import { isToken } from "../../tokens";
import type { Condition, Options } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { zoneOf } from "../network/subnets";
import { tagExisting } from "./interfaces";
import { addRestored, type Restore } from "./restore";

/** A data volume of one server. None of it depends on an instance. */
export interface PinnedVolume extends VolumeCopy {
  readonly part: Volume;
  readonly label: string;
  readonly id: Expression;
  /** These two are missing if the spec names an existing volume. A restored one has a `count`. */
  readonly resource?: Ref<EbsVolume>;
  readonly keyArn?: Expression;
  /** Berth's tags on an existing volume. */
  readonly tags?: Ref;
}

/** The volume in use, and those that restores have set aside. Each keeps its address whichever it is. */
export function addVolumes(context: Context, server: Server, part: Volume): PinnedVolume[] {
  return copiesOf(server, part).map((copy) => addVolume(context, server, part, copy));
}

export function volumeKeyOf(context: Context, { name, kmsKeyArn }: Volume): Value | undefined {
  return kmsKeyArn && lookup(context.input("volume_kms_key_arns"), [name], kmsKeyArn);
}

export function sizeOf(context: Context, { name, sizeGib }: Volume): Value {
  return lookup(context.input("volume_sizes_gib"), [name], sizeGib);
}

/** The volume as AWS has it before the apply. */
export function lookUpVolume(context: Context, server: Server, { label, id }: PinnedVolume): Ref {
  return context.once(`volume ${label}`, () => {
    const build = context.of(server);
    const comment = "Through a local, or Terraform would put off the lookup until the volume is changed.";
    const filter = [{ name: "volume-id", values: [build.local(`${label}_volume_id`, id, comment)] }];
    return build.add(DataAwsEbsVolume, label, { filter });
  });
}

/** The tag by which a schedule finds this volume of every server, and not a twin's. */
export function snapshotTag(context: Context, { name, snapshots }: Volume): ValueMap {
  return snapshots ? { [TAG.snapshots]: text`${context.name}/${name}/${context.shortId}` } : {};
}

function addVolume(context: Context, server: Server, part: Volume, copy: VolumeCopy): PinnedVolume {
  const build = context.of(server);
  const { origin, isKept } = copy;
  const isRestored = origin !== ORIGINAL;
  const label = labelOf(server.name, part.name, ...(isRestored ? [origin] : []));
  const tags: ValueMap = {
    ...context.deploymentTag,
    [isKept ? TAG.kept : TAG.volume]: part.name,
    [TAG.filesystem]: !isKept && part.mountPoint ? part.filesystem : undefined,
    [TAG.retired]: server.retired ? "true" : undefined,
    ...(!isKept && snapshotTag(context, part)),
  };
  if (!isRestored && own(server.volumes, part.name)?.id) {
    const id = at(context.input("volume_ids"), server.name, part.name);
    const allTags = { [TAG.server]: server.name, ...tags };
    return { ...copy, part, label, id: hcl`${id}`, tags: tagExisting(context, build, `${label}_volume`, id, allTags) };
  }

  const size = sizeOf(context, part);
  const postcondition = isKept ? [] : staysPut(context, server, part);
  const add = ({ count, precondition }: Partial<Restore>): Ref<EbsVolume> =>
    build.add(
      EbsVolume,
      label,
      {
        availabilityZone: zoneOf(context, server),
        size,
        type: part.type,
        iops: part.iops,
        throughput: part.throughput,
        // Not false, which an account that encrypts by default, or an encrypted snapshot, would contradict for ever.
        encrypted: part.encrypted || undefined,
        kmsKeyId: volumeKeyOf(context, part),
        snapshotId: isRestored ? origin : lookup(context.input("snapshot_ids"), [server.name, part.name], null),
        finalSnapshot: context.group.spec.protect || isRestored || undefined,
        tags: context.tagsOf(server, part.name, { ...own(server.volumes, part.name)?.tags, ...tags }),
      },
      { count, ...keepsData(context, part, isKept, { precondition, postcondition }) },
    );
  const resource = isRestored ? addRestored(context, server, { ...copy, label, size }, add) : add({});
  const get = (attribute: string): Expression =>
    isRestored ? call("one", resource.get(`[*].${attribute}`)) : resource.get(attribute);
  return { ...copy, part, label, resource, id: get("id"), keyArn: get("kms_key_id") };
}

const ZONE = {
  attributes: ["availability_zone"],
  why: "While its subnet is replaced the zone may be unknown, which must not replace the data.",
};
const KEY = {
  attributes: ["kms_key_id"],
  why: "AWS shows the key that an alias stood for, which must not replace it either.",
};
const KEPT = {
  attributes: ["availability_zone", "size", "type", "iops", "throughput", "encrypted", "kms_key_id", "snapshot_id"],
  why: "A restore has set it aside, and it stays as it was.",
};
const LAST_SNAPSHOT = {
  attributes: ["final_snapshot"],
  why: "The provider changes final_snapshot by a ModifyVolume that AWS refuses as empty, except of gp3.",
};
const RECORD = {
  attributes: [`tags["${TAG.used}"]`],
  why: "attach-eni tags a volume that it has mounted, and never formats that one again.",
};

function keepsData({ group }: Context, part: Volume, isKept: boolean, conditions: Options["lifecycle"]): Options {
  const inUse = part.kmsKeyArn && !fixedKeyOf(part) ? [ZONE, KEY] : [ZONE];
  const ignored = [
    ...(isKept ? [KEPT] : inUse),
    // Lifting the protection leaves the last snapshot on, which spares one of the few modifications that AWS allows a day.
    ...(group.spec.protect && part.type === "gp3" ? [] : [LAST_SNAPSHOT]),
    ...(group.lifecycle !== "instance" ? [RECORD] : []),
  ];
  return {
    notes: { ignore_changes: ignored.map(({ why }) => why).join(" ") },
    lifecycle: {
      preventDestroy: group.spec.protect || undefined,
      ignoreChanges: ignored.flatMap(({ attributes }) => attributes),
      ...conditions,
    },
  };
}

function staysPut(context: Context, server: Server, part: Volume): Condition[] {
  const fix = `Keep server ${server.name} in that zone, or give it a new volume with restoreFrom.`;
  const inZone = {
    condition: hcl`self.availability_zone == ${zoneOf(context, server)}`,
    errorMessage: text`This volume is in ${hcl`self.availability_zone`} and cannot move. ${fix}`,
  };
  return [inZone, ...keepsKey(part)];
}

/** A token's changes are ignored in case it is an alias. One that turns out to be another key must not pass in silence. */
function keepsKey({ kmsKeyArn }: Volume): Condition[] {
  if (!kmsKeyArn || !isToken(kmsKeyArn)) return [];
  return [
    {
      condition: hcl`self.kms_key_id == ${kmsKeyArn} || strcontains(${kmsKeyArn}, ":alias/")`,
      errorMessage: "A volume cannot change its key. Keep the old key, or take a snapshot and name it in restoreFrom.",
    },
  ];
}
