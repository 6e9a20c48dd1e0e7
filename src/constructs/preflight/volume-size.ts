import { DataAwsEbsVolume } from "@cdktf/provider-aws/lib/data-aws-ebs-volume";
import { hcl, text } from "../../hcl";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { builderOf } from "../core/stamps";
import type { Identity } from "../identity/identity";
import { sizeOf } from "../identity/volumes";

/** Terraform would end a destroy-first server before it found that AWS does not shrink a volume. */
export function sizeConditions(context: Context, { server, volumes }: Identity): Condition[] {
  const build = builderOf(context, server);
  return volumes
    .filter(({ resource }) => resource)
    .map(({ part, label, id }) => {
      const comment = "Through a local, or Terraform would put off the lookup until the volume is changed.";
      const filter = [{ name: "volume-id", values: [build.local(`${label}_volume_id`, id, comment)] }];
      const [actual, wanted] = [
        build.add(DataAwsEbsVolume, label, { filter }).get("size"),
        hcl`${sizeOf(context, part)}`,
      ];
      return {
        condition: hcl`${actual} <= ${wanted}`,
        errorMessage: text`Volume ${part.name} of server ${server.name} has ${actual} GiB, and cannot shrink to ${wanted}. Raise its sizeGib to ${actual}.`,
      };
    });
}
