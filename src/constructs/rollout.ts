import { call, choose, type Expression, hcl, text, type Value } from "../hcl";
import { ALL_SERVERS } from "../protocol";
import { labelOf, type Server } from "../spec";
import type { Builder } from "./core/builder";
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
  const { lifecycle, spec, interfaces } = context.group;
  const { maxUnavailable, turns } = spec.rollout;
  const movesAddressesEarly = lifecycle === "handover" && interfaces.some(({ elasticIp }) => elasticIp);
  const watched = [...runners].filter(([, { disruptedBy }]) => movesAddressesEarly || disruptedBy.length > 0);
  if (watched.length <= 1) return;

  const build = context.main.in("rollout.tf");
  const verdicts = watched.map(([server, runner]) => verdictsOn(context, server, runner));
  const disrupted = verdicts.map((it) => it.disrupted);
  const replaced = verdicts.map((it) => it.replaced);
  const all = movesAddressesEarly ? withEarlierTurns(build, disrupted, replaced) : disrupted;
  const down = build.local("disrupted", call("compact", all), "The servers that this plan takes down.");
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

/** An Elastic IP leaves its server when the apply begins, and stays away while those before it have their turns. */
function withEarlierTurns(build: Builder, disrupted: Value, replaced: Value): Expression {
  const uprooted = build.local(
    "uprooted",
    disrupted,
    "Each is down from the start of the apply until the end of its turn.",
  );
  return hcl`[
  for turn, name in ${build.local("replaced", replaced)} :
  length(compact(slice(${uprooted}, turn, length(${uprooted})))) > 0 ? try(coalesce(${uprooted}[turn], name), "") : ""
]`;
}

/** Each verdict is the server's name, or empty. A server that this plan adds has neither. */
function verdictsOn(context: Context, server: Server, runner: Runner): { disrupted: Value; replaced: Value } {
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
  const last = stamp("disrupted", "The time of the last plan that added it or took it down.", runner.disruptedBy);
  const nameIf = (condition: Value): Value => choose(hcl`${condition} && ${added} != ${NOW}`, server.name, "");
  return { disrupted: nameIf(hcl`${last} == ${NOW}`), replaced: nameIf(runner.launches ?? false) };
}
