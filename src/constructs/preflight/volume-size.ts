import { hcl, text } from "../../hcl";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import type { Identity } from "../identity/identity";
import { lookUpVolume, sizeOf } from "../identity/volumes";

/** Terraform would end a destroy-first server before it found that AWS does not shrink a volume. */
export function sizeConditions(context: Context, { server, volumes }: Identity): Condition[] {
  return volumes
    .filter(({ resource }) => resource)
    .map((volume) => {
      const { part } = volume;
      const actual = lookUpVolume(context, server, volume).get("size");
      const wanted = hcl`${sizeOf(context, part)}`;
      return {
        condition: hcl`${actual} <= ${wanted}`,
        errorMessage: text`Volume ${part.name} of server ${server.name} has ${actual} GiB, and cannot shrink to ${wanted}. Raise its sizeGib to ${actual}.`,
      };
    });
}
