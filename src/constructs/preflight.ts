import type { Value } from "../hcl";
import { labelOf } from "../spec";
import type { Ref } from "./builder";
import type { Context } from "./context";
import { TerraformData } from "./helper-resources";
import type { Launch } from "./runner";
import { environmentConditions } from "./preflight-environment";
import { addImageRecord, imageConditions, rootDeviceOf, rootSizeConditions } from "./preflight-image";
import { lookUpTypes, typeConditions } from "./preflight-instance-type";
import { addLaunchStamp } from "./preflight-launch-stamp";
import { putOffConditions } from "./preflight-put-off";
import { builderOf } from "./preflight-stamps";
import { zoneConditions } from "./preflight-zone";

export interface Preflight {
  /** Whatever launches the server depends on this. */
  readonly checks: Ref;
  readonly rootDevice: Value;
}

/**
 * Refuses a plan in which the server could not launch. `launchedWith` changes whenever it needs a new instance.
 *
 * No lookup here decides whether a server is replaced, since `depends_on` on a module call makes them all unknown.
 */
export function addPreflight(context: Context, { identity, userData }: Launch, launchedWith: Value): Preflight {
  const { server } = identity;
  const stamp = addLaunchStamp(context, server, launchedWith);
  const images = addImageRecord(context, server, stamp);
  const precondition = [
    ...lookUpTypes(context, server).flatMap((lookup) => [
      ...typeConditions(context, identity, lookup),
      ...imageConditions(server, images, lookup.type),
    ]),
    ...rootSizeConditions(context, server, images),
    ...zoneConditions(context, identity, stamp),
    ...putOffConditions(context, server),
    ...environmentConditions(context, server),
    userData.couldFit,
  ];
  const checks = builderOf(context, server).add(
    TerraformData,
    labelOf(server.name, "preflight"),
    {},
    { comment: `Refuses a plan in which server ${server.name} could not launch.`, lifecycle: { precondition } },
  );
  return { checks, rootDevice: rootDeviceOf(images) };
}
