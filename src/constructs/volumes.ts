import { EbsVolume } from "@cdktf/provider-aws/lib/ebs-volume";
import { at, type Expression, hcl, lookup, text, type ValueMap } from "../hcl";
import { TAG } from "../protocol";
import { fixedKeyOf, labelOf, own, type Server, type Volume } from "../spec";
import { isToken } from "../tokens";
import type { Condition, Options, Ref } from "./builder";
import type { Context } from "./context";
import { tagExisting } from "./interfaces";
import { snapshotTag } from "./snapshots";
import { zoneOf } from "./subnets";

/** A data volume of one server. None of it depends on an instance. */
export interface PinnedVolume {
  readonly part: Volume;
  readonly id: Expression;
  /** Missing if the spec names an existing volume. */
  readonly resource?: Ref<EbsVolume>;
  /** Berth's tags on an existing volume. */
  readonly tags?: Ref;
}

export function addVolume(context: Context, server: Server, part: Volume): PinnedVolume {
  const build = context.of(server);
  const label = labelOf(server.name, part.name);
  const tags: ValueMap = {
    ...context.deploymentTag,
    [TAG.volume]: part.name,
    [TAG.retired]: server.retired ? "true" : undefined,
    ...snapshotTag(context, part),
  };
  if (own(server.volumes, part.name)?.id) {
    const id = at(context.input("volume_ids"), server.name, part.name);
    const allTags = { [TAG.server]: server.name, ...tags };
    return { part, id: hcl`${id}`, tags: tagExisting(context, build, `${label}_volume`, id, allTags) };
  }

  const zone = zoneOf(context, server);
  const resource = build.add(
    EbsVolume,
    label,
    {
      availabilityZone: zone,
      size: part.sizeGib,
      type: part.type,
      iops: part.iops,
      throughput: part.throughput,
      // Not false, which an account that encrypts by default, or an encrypted snapshot, would contradict for ever.
      encrypted: part.encrypted || undefined,
      kmsKeyId: part.kmsKeyArn,
      snapshotId: lookup(context.input("snapshot_ids"), [server.name, part.name], null),
      tags: context.tagsOf(server, part.name, { ...own(server.volumes, part.name)?.tags, ...tags }),
    },
    keepsData(context, server, part, zone),
  );
  return { part, resource, id: resource.id };
}

const ZONE = {
  attribute: "availability_zone",
  why: "While its subnet is replaced the zone may be unknown, which must not replace the data.",
};
const KEY = {
  attribute: "kms_key_id",
  why: "AWS shows the key that an alias stood for, which must not replace it either.",
};
const RECORD = {
  attribute: `tags["${TAG.used}"]`,
  why: "attach-eni tags a volume that it has mounted, and never formats that one again.",
};

function keepsData({ group }: Context, server: Server, part: Volume, zone: Expression): Options {
  const fix = `Keep server ${server.name} in that zone, or restore a snapshot under a new server name.`;
  const ignored = [
    ZONE,
    ...(part.kmsKeyArn && !fixedKeyOf(part) ? [KEY] : []),
    ...(group.spec.mode === "autoscaling" ? [RECORD] : []),
  ];
  return {
    notes: { ignore_changes: ignored.map(({ why }) => why).join(" ") },
    lifecycle: {
      preventDestroy: group.spec.protect || undefined,
      ignoreChanges: ignored.map(({ attribute }) => attribute),
      postcondition: [
        {
          condition: hcl`self.availability_zone == ${zone}`,
          errorMessage: text`This volume is in ${hcl`self.availability_zone`} and cannot move. ${fix}`,
        },
        ...keepsKey(part),
      ],
    },
  };
}

/** A token's changes are ignored in case it is an alias. One that turns out to be another key must not pass in silence. */
function keepsKey({ kmsKeyArn }: Volume): Condition[] {
  if (!kmsKeyArn || !isToken(kmsKeyArn)) return [];
  return [
    {
      condition: hcl`self.kms_key_id == ${kmsKeyArn} || strcontains(${kmsKeyArn}, ":alias/")`,
      errorMessage:
        "A volume cannot change its key. Keep the old key, or replace the volume and its data with -replace.",
    },
  ];
}
