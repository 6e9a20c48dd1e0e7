import type { Value } from "../../hcl";
import { labelOf } from "../../spec";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { builderOf } from "../core/stamps";
import type { Launch } from "../servers/runner";
import { environmentConditions } from "./environment";
import { addImageRecord, imageConditions, rootDeviceConditions, rootDeviceOf, rootSizeConditions } from "./image";
import { lookUpTypes, typeConditions } from "./instance-type";
import { addLaunchStamp } from "./launch-stamp";
import { putOffConditions } from "./put-off";
import { secretConditions } from "./secrets";
import { filesystemConditions, sizeConditions } from "./volumes";
import { zoneConditions } from "./zone";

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
    ...rootDeviceConditions(context, server, images),
    ...zoneConditions(context, identity, stamp),
    ...putOffConditions(context, server),
    ...environmentConditions(context, server),
    ...sizeConditions(context, identity),
    ...filesystemConditions(context, identity),
    ...secretConditions(context, server, stamp),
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
