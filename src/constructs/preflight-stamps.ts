import { call, type Expression, hcl, type Value } from "../hcl";
import type { Server } from "../spec";
import type { Builder, Ref } from "./builder";
import type { Context } from "./context";
import { TerraformData } from "./helper-resources";

// Terraform decides on a replacement at plan time, even from unknown values. A stamp shows that decision to an
// expression: it holds the time of the last plan that made it.

const NOW = call("plantimestamp");

export function builderOf(context: Context, server: Server): Builder {
  return context.of(server, "preflight");
}

/**
 * Keeps the value that it was made with. It has a `count` so that, while it does not exist, a refresh or a destroy
 * sees an empty list where it would see an unknown, which a lookup's `count` could not take.
 */
export function addRecord(build: Builder, label: string, input: Value, comment: string, triggersReplace?: Value): Ref {
  const options = { comment, count: 1, lifecycle: { ignoreChanges: ["input"] } };
  return build.add(TerraformData, label, { input: hcl`${input}`, triggersReplace }, options);
}

export function addStamp(build: Builder, label: string, comment: string, triggersReplace?: Value): Ref {
  return addRecord(build, label, NOW, comment, triggersReplace);
}

export function isFresh(stamp: Ref): Expression {
  return hcl`anytrue([for stamp in ${stamp.all} : stamp.input == ${NOW}])`;
}
