import { DataAwsEbsSnapshotIds } from "@cdktf/provider-aws/lib/data-aws-ebs-snapshot-ids";
import { call, choose, hcl, text, type Value } from "../../hcl";
import type { Server, VolumeCopy } from "../../spec";
import { type Builder, type Condition } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import { Ref } from "../core/ref";
import { builderOf, isFresh } from "../core/stamps";

/** EC2 takes 200 values in the filters of one request. */
const SIZES_PER_LOOKUP = 190;

/** What a volume from `restoreFrom` has that the original has not. */
export interface Restore {
  readonly count: Value;
  readonly precondition: readonly Condition[];
}

/** `addVolume` adds the volume itself, which records come before and after. */
export function addRestored<Volume extends Ref>(
  context: Context,
  server: Server,
  { label, origin, isKept, size }: VolumeCopy & { readonly label: string; readonly size: Value },
  addVolume: (restore: Restore) => Volume,
): Volume {
  const build = builderOf(context, server);
  const addRecord = (dependsOn: Ref[]): Ref =>
    context.of(server).add(
      TerraformData,
      `${label}_made`,
      { input: hcl`${!isKept}` },
      {
        comment: "True once this volume has existed. One that was only named, or failed, is not made just to be kept.",
        lifecycle: { ignoreChanges: isKept ? ["input"] : [] },
        dependsOn,
      },
    );

  if (isKept) {
    const count = choose(addRecord([]).get("input"), 1, 0);
    addStamp(build, label, count);
    return addVolume({ count, precondition: [] });
  }
  // Terraform would end a destroy-first server before it found that it cannot make the volume.
  const isThere = {
    condition: hcl`length(${lookUp(build, label, origin, size)}) > 0 || !${isFresh(addStamp(build, label, 1))}`,
    errorMessage: text`This region has no completed snapshot ${origin} of up to ${hcl`${size}`} GiB, for server ${server.name}. Check the id, wait until it is complete, or raise sizeGib.`,
  };
  const volume = addVolume({ count: 1, precondition: [isThere] });
  addRecord([volume]);
  return volume;
}

function addStamp(build: Builder, label: string, count: Value): Ref {
  const { element, address } = build.add(
    TerraformData,
    label,
    { input: call("plantimestamp") },
    {
      comment: "The time of the plan that restored this volume. Its snapshot may expire later.",
      notes: { create_before_destroy: "Or deleting it would make a cycle with a server that once depended on it." },
      count,
      lifecycle: { createBeforeDestroy: true, ignoreChanges: ["input"] },
    },
  );
  return new Ref(element, `${address}[0]`);
}

function lookUp(build: Builder, label: string, id: string, size: Value): Value {
  const first = hcl`count.index * ${SIZES_PER_LOOKUP}`;
  const filter = [
    { name: "snapshot-id", values: [id] },
    { name: "status", values: ["completed"] },
    { name: "volume-size", values: hcl`range(${first} + 1, min(${first} + ${SIZES_PER_LOOKUP}, ${size}) + 1)` },
  ];
  const comment = "It lists the sizes that fit: the lookup that tells a snapshot's size fails once that has expired.";
  const count = hcl`ceil(${size} / ${SIZES_PER_LOOKUP})`;
  return call("flatten", build.add(DataAwsEbsSnapshotIds, label, { filter }, { comment, count }).get("[*].ids"));
}
