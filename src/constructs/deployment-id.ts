import { call, type Expression } from "../hcl";
import { TAG } from "../protocol";
import type { Context } from "./context";

/** For a name that two deployments of one group must not share. */
export function shortIdOf(context: Context): Expression {
  return call("substr", context.deploymentTag[TAG.deployment] ?? null, 0, 8);
}
