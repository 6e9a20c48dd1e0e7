import { DataAwsEbsSnapshotIds } from "@cdktf/provider-aws/lib/data-aws-ebs-snapshot-ids";
import { choose, hcl, type Value } from "../hcl";
import type { Server, VolumeCopy } from "../spec";
import type { Condition } from "./builder";
import type { Context } from "./context";
import { TerraformData } from "./helper-resources";
import { addStamp, builderOf, isFresh } from "./preflight-stamps";

/** What a volume from `restoreFrom` has that the original has not. */
export interface Restore {
  readonly count: Value;
  readonly precondition: readonly Condition[];
}

export function addRestore(context: Context, server: Server, label: string, { origin, isKept }: VolumeCopy): Restore {
  const wasApplied = context.of(server).add(
    TerraformData,
    `${label}_applied`,
    { input: hcl`${!isKept}` },
    {
      comment:
        "True from the first apply that uses this volume. One that was only ever named is not made just to be kept.",
      lifecycle: { ignoreChanges: isKept ? ["input"] : [] },
    },
  );
  const build = builderOf(context, server);
  const comment = "The time of the plan that restored this volume. Its snapshot may expire later.";
  const stamp = addStamp(build, label, comment, wasApplied.get("input"));
  if (isKept) return { count: choose(wasApplied.get("input"), 1, 0), precondition: [] };

  // Terraform would end a destroy-first server before it found that it cannot make the volume.
  const filter = [
    { name: "snapshot-id", values: [origin] },
    { name: "status", values: ["completed"] },
  ];
  const found = build.add(DataAwsEbsSnapshotIds, label, { filter }).get("ids");
  const isThere = {
    condition: hcl`length(${found}) > 0 || !${isFresh(stamp)}`,
    errorMessage: `This region has no completed snapshot ${origin} for server ${server.name}. Check the id, or wait until it is complete.`,
  };
  return { count: 1, precondition: [isThere] };
}
