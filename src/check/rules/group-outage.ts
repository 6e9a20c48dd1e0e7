import { TAG } from "../../protocol";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { createFirst, throughInputs } from "../advice";
import { berthGroupOf, groupsOf } from "../analysis/groups";
import { destroy, precedes, type ApplyStep, write } from "../analysis/order";
import { capacityOf, isRunning, launchesFirst, restartsFor, startsRefresh } from "../analysis/servers";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

const ONE_BY_ONE =
  "Change one server an apply, with a setting for each server or with -target, and wait for it to be healthy. " +
  "A depends_on chain does not help a replacement: Terraform destroys the whole chain before it creates any of it.";

const ACCEPTED = {
  severity: "note",
  fix: "None, if you mean it: allow_all_at_once is set. Otherwise unset it, and run `berth roll`.",
} as const;

export const groupOutage: Rule = {
  id: "group-outage",
  severity: "warning",
  summary: "Several servers of one group are replaced or restarted at once",
  *check(plan) {
    const servers = plan.ofType("aws_instance", "aws_spot_instance_request", "aws_autoscaling_group");
    const disrupted = servers.filter(isDisrupted);

    for (const group of groupsOf(plan, disrupted)) {
      const down = together(
        plan,
        group.filter((it) => !it.isReplacedCreateFirst),
      );
      const [first] = down;
      const lost = down.reduce((sum, it) => sum + capacityOf(it, "before"), 0);
      const marker = first && berthGroupOf(plan, first)?.marker;
      if (first && lost > (marker?.maxUnavailable ?? 1)) yield outage(plan, first, down);
      else if (first && lost > 1 && marker?.allowsAllAtOnce) yield { ...outage(plan, first, down), ...ACCEPTED };
      else yield* unproven(group.filter((it) => it.isReplacedCreateFirst && it.type === "aws_instance"));
    }
  },
};

function isDisrupted(server: Resource): boolean {
  if (server.type !== "aws_autoscaling_group") {
    return (server.isReplaced && isRunning(server) && !server.isTainted) || restartsFor(server).length > 0;
  }
  if (capacityOf(server, "before") === 0 || server.isTainted) return false;
  if (server.isReplaced) return true;

  // A refresh takes a group of one down, unless it launches first. The apply does not wait for it.
  const sparesNone = server.willBe("instance_refresh.preferences.min_healthy_percentage") === "0";
  return startsRefresh(server) && !launchesFirst(server) && (sparesNone || capacityOf(server, "before") === 1);
}

/** Those that are not safely ordered against the rest. Only a restart can be over before the next one begins. */
function together(plan: Plan, servers: readonly Resource[]): Resource[] {
  const begin = (server: Resource): ApplyStep => (server.isReplaced ? destroy(server) : write(server));
  const isOver = (a: Resource, b: Resource): boolean =>
    a.type !== "aws_autoscaling_group" && precedes(plan, write(a), begin(b));
  const overlap = (a: Resource, b: Resource): boolean =>
    a !== b && ((a.isReplaced && b.isReplaced) || !(isOver(a, b) || isOver(b, a)));
  return servers.filter((a) => capacityOf(a, "before") > 1 || servers.some((b) => overlap(a, b)));
}

function outage(plan: Plan, resource: Resource, down: readonly Resource[]): RuleFinding {
  if (down.length === 1 && !resource.isReplaced) {
    return {
      resource,
      message: "Its instance refresh need keep no instance healthy, so it replaces all of them at once.",
      fix: throughInputs(plan, resource, ["instance_refresh"], "Raise min_healthy_percentage in instance_refresh."),
    };
  }
  if (down.length === 1) {
    return {
      resource,
      message: `It is destroyed before its replacement is created, so all of its instances are down together.`,
      fix: createFirst(plan, resource, "the group"),
    };
  }
  const replaced = down.filter((it) => it.isReplaced).length;
  const how =
    replaced === down.length
      ? "are destroyed before their replacements are created"
      : `are ${replaced > 0 ? "replaced or " : ""}restarted at the same time`;
  return {
    resource,
    related: down,
    message: `${down.length} servers that look like one group ${how}: ${list(down)}. They are all down together.`,
    fix: resource.tag(TAG.group) === undefined ? ONE_BY_ONE : "Run `berth roll`, which takes them in turn.",
  };
}

function unproven(servers: readonly Resource[]): RuleFinding[] {
  const [resource, second] = servers;
  if (!resource || !second) return [];
  const message =
    `${servers.length} servers that look like one group are replaced create-first: ${list(servers)}. Terraform ` +
    "destroys the old ones once the new ones run. The plan does not show whether they are serving by then.";
  return [{ resource, related: servers, severity: "note", message, fix: ONE_BY_ONE }];
}
