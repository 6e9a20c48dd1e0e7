import { type Expression, hcl, type Value } from "../../hcl";
import { labelOf, type Server } from "../../spec";
import type { Context } from "../core/context";
import { addStamp, builderOf, isFresh } from "../core/stamps";

export interface LaunchStamp {
  /** Whether this plan gives the server a new instance. It is known at plan time. */
  readonly launches: Value;
  /** Changes with each such plan. */
  readonly id: Expression;
}

export function addLaunchStamp(context: Context, server: Server, launchedWith: Value): LaunchStamp {
  const build = builderOf(context, server);
  const label = (ending: string): string => labelOf(server.name, ending);
  const comment = "The time of the last plan that gave this server a new instance.";
  const stamp = addStamp(build, label("launch"), comment, launchedWith);
  let launches = isFresh(stamp);
  if (context.group.spec.adoptedImageGone) {
    const adoption = addStamp(build, label("adopted"), "The time of the plan that imported it, and launched nothing.");
    launches = hcl`${launches} && !${isFresh(adoption)}`;
  }
  // Through a local, or Terraform would put off a lookup that uses it until the stamp is applied.
  return { launches: build.local(label("launches"), launches), id: stamp.id };
}
