import { call, choose, type Expression, hcl, text, type Value } from "../hcl";
import { ALL_SERVERS } from "../protocol";
import { labelOf, type Server } from "../spec";
import type { Builder, Condition } from "./core/builder";
import type { Context } from "./core/context";
import { TerraformData } from "./core/helper-resources";
import { NOW } from "./core/stamps";
import { addOutOfService } from "./out-of-service";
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
  if (runners.size <= 1 || [...runners.values()].every(({ disruptedBy }) => disruptedBy.length === 0)) return;

  const build = context.main.in("rollout.tf");
  const servers = [...runners].map(([server, runner]) => watch(context, server, runner));
  const disrupted = servers.map((it) => it.nameIfChanged("disrupted", "took it down", it.runner.disruptedBy));
  const movesAddressesEarly = lifecycle === "handover" && interfaces.some(({ elasticIp }) => elasticIp);
  const all = movesAddressesEarly ? withEarlierTurns(build, servers, disrupted) : disrupted;
  const down = build.local("disrupted", call("compact", all), "The servers that this plan takes down.");
  const isOut = addOutOfService(
    context,
    build,
    servers.map((it) => it.name),
  );
  const absent = build.local(
    "absent",
    call(
      "compact",
      servers.map((it) => it.nameIf(isOut(it.name))),
    ),
    "The servers that are out of service already.",
  );

  const byApplies = turns ? "change one server's turn in each apply" : "set rollout.turns to do so by plain applies";
  const ways = lifecycle === "handover" ? "" : `, ${byApplies}`;
  const [names, isLifted] = [(list: Value): Expression => call("join", ", ", list), context.input("allow_all_at_once")];
  const precondition: Condition[] = [
    {
      condition: hcl`${isLifted} || length(${down}) <= ${maxUnavailable}`,
      errorMessage: text`This plan takes down servers ${names(down)} of ${context.name} at once, and rollout.maxUnavailable is ${maxUnavailable}. Run berth roll to change them one at a time${ways}, or set allow_all_at_once to accept the outage.`,
    },
    // This stands apart, since depends_on on the module call puts its lookup off.
    {
      condition: hcl`(
  ${isLifted} || length(${down}) > ${maxUnavailable} ||
  length(setsubtract(${down}, ${absent})) == 0 ||
  length(setunion(${down}, ${absent})) <= ${maxUnavailable}
)`,
      errorMessage: text`This plan takes down ${names(down)} of ${context.name} while ${names(absent)} is out of service, and rollout.maxUnavailable is ${maxUnavailable}. End any maintenance and run berth roll, which repairs the rest first.`,
    },
  ];
  const comment = "Fails at plan time, even when the new values are unknown. It never blocks a destroy.";
  build.add(TerraformData, "guard", {}, { comment, lifecycle: { precondition } });
}

/** Each verdict is the server's name, or else empty. None is against a server that this plan adds. */
interface Watched {
  readonly name: string;
  readonly runner: Runner;
  nameIf(condition: Value): Value;
  nameIfChanged(label: string, deed: string, triggers: readonly Expression[]): Value;
}

function watch(context: Context, server: Server, runner: Runner): Watched {
  const stamp = (name: string, comment: string, replaceTriggeredBy?: readonly Expression[]): Expression =>
    context
      .of(server)
      .add(
        TerraformData,
        labelOf(server.name, name),
        { input: NOW },
        { comment, lifecycle: { ignoreChanges: ["input"], replaceTriggeredBy } },
      )
      .get("input");
  const added = stamp("added", "For the guard in rollout.tf: the time of the plan that added this server.");
  const nameIf = (condition: Value): Value => choose(hcl`${condition} && ${added} != ${NOW}`, server.name, "");
  return {
    name: server.name,
    runner,
    nameIf,
    nameIfChanged: (label, deed, triggers) =>
      triggers.length === 0
        ? ""
        : nameIf(hcl`${stamp(label, `The time of the last plan that added it or ${deed}.`, triggers)} == ${NOW}`),
  };
}

/** An Elastic IP leaves its server when the apply begins, and stays away while those before it have their turns. */
function withEarlierTurns(build: Builder, servers: readonly Watched[], disrupted: Value): Expression {
  const uprooted = build.local(
    "uprooted",
    disrupted,
    "Each is down from the start of the apply to the end of its turn.",
  );
  const replaced = build.local(
    "replaced",
    servers.map((it) => it.nameIfChanged("replaced", "replaced it", [it.runner.resource.id])),
  );
  return hcl`[
  for turn, name in ${replaced} : try(coalesce(${uprooted}[turn], name), "")
  if length(compact(slice(${uprooted}, turn, length(${uprooted})))) > 0
]`;
}
