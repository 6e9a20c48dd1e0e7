import { call, type Expression, hcl, type Value } from "../../hcl";
import type { Server } from "../../spec";
import type { Builder, Condition } from "./builder";
import type { Context } from "./context";
import { TerraformData } from "./helper-resources";
import type { Ref } from "./ref";

// Terraform decides on a replacement at plan time, even from unknown values. A stamp shows that decision to an
// expression: it holds the time of the last plan that made it. No `count` or `for_each` may depend on one, since the
// command `terraform import` knows neither that time nor a stamp that has yet to be made.

export const NOW = call("plantimestamp");

export function builderOf(context: Context, server: Server): Builder {
  return context.of(server, "preflight");
}

/** Keeps the value that it was made with. */
export function addRecord(
  build: Builder,
  label: string,
  input: Value,
  comment: string,
  triggersReplace?: Value,
  postcondition?: Condition[],
): Ref {
  const options = { comment, lifecycle: { ignoreChanges: ["input"], postcondition } };
  return build.add(TerraformData, label, { input: hcl`${input}`, triggersReplace }, options);
}

export function addStamp(build: Builder, label: string, comment: string, triggersReplace?: Value): Ref {
  return addRecord(build, label, NOW, comment, triggersReplace);
}

export function isFresh(stamp: Ref): Expression {
  return hcl`(${stamp.get("input")} == ${NOW})`;
}
