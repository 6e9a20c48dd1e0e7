import { call, choose, type Expression, hcl, text, type Value } from "../hcl";
import { ALL_SERVERS } from "../protocol";
import { labelOf, type Server } from "../spec";
import type { Builder, Condition } from "./core/builder";
import type { Context } from "./core/context";
import { TerraformData } from "./core/helper-resources";
import { NOW } from "./core/stamps";
import { lookUpPeers, type Peer } from "./peers";
import { isPutOff } from "./preflight/put-off";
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
  const changed = (label: string, deed: string, triggers: (runner: Runner) => readonly Expression[]): Value =>
    build.local(
      label,
      call(
        "compact",
        servers.map((it) => it.nameIfChanged(label, deed, triggers(it.runner))),
      ),
    );
  const disrupted = changed("disrupted", "took it down", (runner) => runner.disruptedBy);
  const replaced =
    lifecycle === "handover" ? changed("replaced", "replaced it", (runner) => [runner.resource.id]) : disrupted;
  const down =
    lifecycle === "handover" && interfaces.some(({ elasticIp }) => elasticIp)
      ? build.local(
          "taken_down",
          hcl`length(${disrupted}) > 0 ? sort(setunion(${disrupted}, ${replaced})) : []`,
          "An Elastic IP leaves its server when the apply begins, whoever has the first turn.",
        )
      : disrupted;

  const byApplies = turns ? "change one server's turn in each apply" : "set rollout.turns to do so by plain applies";
  const ways = lifecycle === "handover" ? "" : `, ${byApplies}`;
  const precondition: Condition[] = [
    {
      condition: hcl`${context.input("allow_all_at_once")} || length(${down}) <= ${maxUnavailable}`,
      errorMessage: text`This plan takes down servers ${call("join", ", ", down)} of ${context.name} at once, and rollout.maxUnavailable is ${maxUnavailable}. Run berth roll to change them one at a time${ways}, or set allow_all_at_once to accept the outage.`,
    },
    ...peerConditions(context, build, servers, down, replaced),
  ];
  const comment = "Fails at plan time, even when the new values are unknown. It never blocks a destroy.";
  build.add(TerraformData, "guard", {}, { comment, lifecycle: { precondition } });
}

/** For a plan that would be within the budget if every server were up. */
function peerConditions(
  context: Context,
  build: Builder,
  servers: readonly Watched[],
  down: Value,
  replaced: Value,
): Condition[] {
  const { maxUnavailable } = context.group.spec.rollout;
  const asks = build.local(
    "asks",
    hcl`!${context.input("allow_all_at_once")} && length(${down}) > 0 && length(${down}) <= ${maxUnavailable}`,
  );
  const existing = call(
    "compact",
    servers.map((it) => it.nameIfExisting),
  );
  const ending = build.local("ending_servers", choose(asks, down, []));
  const peers = lookUpPeers(context, build, servers, { down: ending, replaced });
  const out = build.local("out_of_service", call("setsubtract", existing, peers.working));

  const takedown = text`This plan takes down ${call("join", ", ", down)} of ${context.name}`;
  return [
    {
      condition: hcl`!(${asks} && ${isPutOff(context)})`,
      errorMessage: text`${takedown}, and depends_on on the module call puts off the lookup of the other servers. Apply what the module depends on first, with -target.`,
    },
    {
      condition: hcl`length(${peers.endedMaintenance}) == 0`,
      errorMessage: text`${takedown} during maintenance. End that first, and then apply again or run berth roll.`,
    },
    {
      condition: hcl`!${asks} || length(setsubtract(${down}, ${out})) == 0 || length(setunion(${down}, ${out})) <= ${maxUnavailable}`,
      errorMessage: text`${takedown} while ${call("join", ", ", out)} is out of service, and rollout.maxUnavailable is ${maxUnavailable}. Run berth roll, which repairs what is down first.`,
    },
  ];
}

/** Each verdict is the server's name, or else empty. None is against a server that this plan adds. */
interface Watched extends Peer {
  readonly nameIfExisting: Value;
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
  const existed = hcl`${added} != ${NOW}`;
  const nameIf = (condition: Value): Value => choose(hcl`${condition} && ${existed}`, server.name, "");
  return {
    name: server.name,
    runner,
    nameIfExisting: choose(existed, server.name, ""),
    nameIfChanged: (label, deed, triggers) =>
      triggers.length === 0
        ? ""
        : nameIf(hcl`${stamp(label, `The time of the last plan that added it or ${deed}.`, triggers)} == ${NOW}`),
  };
}
