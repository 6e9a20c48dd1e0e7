import { call, choose, type Expression, hcl, text, type Value } from "../hcl";
import { ALL_SERVERS } from "../protocol";
import { labelOf, type Server } from "../spec";
import type { Context } from "./core/context";
import { TerraformData } from "./core/helper-resources";
import { NOW } from "./core/stamps";
import type { Runner } from "./servers/runner";

export function budgetOf(context: Context): Value {
  return choose(context.input("allow_all_at_once"), ALL_SERVERS, String(context.group.spec.rollout.maxUnavailable));
}

/**
 * Refuses a plan that would take down more servers at once than the budget allows.
 *
 * Comparing old and new values would not do, since an unknown value defers the verdict until servers are destroyed.
 * Terraform's own decision to replace is always made at plan time, so each server records when it was last made.
 */
export function addGuard(context: Context, runners: ReadonlyMap<Server, Runner>): void {
  const { lifecycle, spec } = context.group;
  const { maxUnavailable, turns } = spec.rollout;
  const watched = [...runners].filter(([, { disruptedBy }]) => disruptedBy.length > 0);
  if (watched.length <= 1) return;

  const build = context.main.in("rollout.tf");
  const verdicts = watched.map(([server, { disruptedBy }]) =>
    choose(isDisrupted(context, server, disruptedBy), server.name, ""),
  );
  const down = build.local("disrupted", call("compact", verdicts), "The servers that this plan takes down.");
  const servers = text`${call("join", ", ", down)} of ${context.name}`;
  const byApplies = turns ? "change one server's turn in each apply" : "set rollout.turns to do so by plain applies";
  const ways = lifecycle === "handover" ? "" : `, ${byApplies}`;
  const wayOn = `Run berth roll to change them one at a time${ways}, or set allow_all_at_once to accept the outage.`;
  const precondition = {
    condition: hcl`${context.input("allow_all_at_once")} || length(${down}) <= ${maxUnavailable}`,
    errorMessage: text`This plan takes down servers ${servers} at once, and rollout.maxUnavailable is ${maxUnavailable}. ${wayOn}`,
  };
  build.add(
    TerraformData,
    "guard",
    {},
    {
      comment: "Fails at plan time, even when the new values are unknown. It never blocks a destroy.",
      lifecycle: { precondition: [precondition] },
    },
  );
}

function isDisrupted(context: Context, server: Server, replaceTriggeredBy: readonly Expression[]): Expression {
  const stamp = (name: string, comment: string, triggers?: readonly Expression[]): Expression =>
    context
      .of(server)
      .add(
        TerraformData,
        labelOf(server.name, name),
        { input: NOW },
        { comment, lifecycle: { ignoreChanges: ["input"], replaceTriggeredBy: triggers } },
      )
      .get("input");
  const added = stamp("added", "For the guard in rollout.tf: the time of the plan that added this server.");
  const disrupted = stamp("disrupted", "The time of the last plan that added it or took it down.", replaceTriggeredBy);
  return hcl`${disrupted} == ${NOW} && ${added} != ${NOW}`;
}
