import { call, hcl, text } from "../../hcl";
import { TAG } from "../../protocol";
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

/** The successor would find another filesystem on the volume only once its predecessor is gone. */
export function filesystemConditions(context: Context, { server, volumes }: Identity): Condition[] {
  return volumes
    .filter(({ part }) => part.mountPoint)
    .map((volume) => {
      const { name, filesystem } = volume.part;
      const actual = call("lookup", lookUpVolume(context, server, volume).get("tags"), TAG.filesystem, filesystem);
      return {
        condition: hcl`${actual} == ${filesystem}`,
        errorMessage: text`Volume ${name} of server ${server.name} was made for ${actual}, and Berth never formats it again. Keep filesystem: ${actual}, or add a volume and copy the data. If it does hold ${filesystem}, delete its tag ${TAG.filesystem}.`,
      };
    });
}
