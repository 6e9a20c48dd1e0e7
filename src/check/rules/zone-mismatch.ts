import { indexBy } from "../../collections";
import { canonical, type Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { throughInputs } from "../advice";
import { membersOf, referentsOf } from "../analysis/referents";
import {
  type Agreement,
  AGREEMENTS,
  ONE_IN_EACH_ZONE,
  type Placement,
  PLACEMENTS,
  type Spread,
  SPREADS,
} from "../catalog/zones";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

export const zoneMismatch: Rule = {
  id: "zone-mismatch",
  severity: "error",
  summary: "Objects that must share a zone do not, or subnets that must be in different zones are in one",
  *check(plan) {
    for (const agreement of AGREEMENTS) {
      for (const resource of plan.ofType(agreement.type)) if (resource.creates) yield* apart(plan, resource, agreement);
    }
    for (const spread of SPREADS) {
      for (const resource of plan.ofType(spread.type)) if (resource.isWritten) yield* inOneZone(plan, resource, spread);
    }
    for (const spread of ONE_IN_EACH_ZONE) {
      for (const resource of plan.ofType(spread.type)) if (resource.isWritten) yield* crowded(plan, resource, spread);
    }
  },
};

/** All the zones that it may be in, and the objects that say so. */
interface Whereabouts {
  readonly zones: readonly string[];
  readonly objects: readonly Resource[];
}

function whereaboutsBy(plan: Plan, resource: Resource, { path, type }: Placement): Whereabouts | undefined {
  if (type === undefined) {
    const zones = resource.isUnknown(path) ? [] : resource.after(path);
    return zones.length > 0 ? { zones, objects: [] } : undefined;
  }
  const objects = (path.endsWith("s") ? membersOf : referentsOf)(plan, resource, path, type);
  const each = objects.map((it) => zonesOf(plan, it));
  if (each.length === 0 || each.includes(undefined)) return undefined;
  return { zones: [...new Set(each.flatMap((zones) => zones ?? []))], objects };
}

function zonesOf(plan: Plan, resource: Resource): readonly string[] | undefined {
  for (const placement of PLACEMENTS[canonical(resource.type)] ?? []) {
    const found = whereaboutsBy(plan, resource, placement);
    if (found) return found.zones;
  }
  return undefined;
}

function* apart(plan: Plan, resource: Resource, { between: [first, second], code }: Agreement): Generator<RuleFinding> {
  const a = whereaboutsBy(plan, resource, first);
  const b = a && whereaboutsBy(plan, resource, second);
  if (!a || !b || a.zones.some((zone) => b.zones.includes(zone))) return;

  const tell = ({ zones, objects }: Whereabouts, { path }: Placement): string => {
    const shown = list(
      zones.map((zone) => plan.show(zone)),
      "or",
    );
    return objects.length > 0 ? `${list(objects, "or")} will be in ${shown}` : `its ${path} is ${shown}`;
  };
  const related = [...a.objects, ...b.objects];
  const gone = [resource, ...related].filter(
    (it) => it.isReplaced && !it.isReplacedCreateFirst && it.type in PLACEMENTS,
  );
  const stayer = related.find((it) => !it.creates && !it.isData && it.type !== "aws_subnet");
  yield {
    resource,
    related,
    message:
      `It needs one zone, but ${tell(a, first)} and ${tell(b, second)}. AWS refuses with ${code}` +
      (gone.length > 0 ? `, and by then the old ${list(gone)} is destroyed.` : "."),
    fix: stayer
      ? `Keep the rest in the zone of ${stayer}, which cannot change zone. Data moves to another through a snapshot.`
      : first.type === undefined
        ? throughInputs(plan, resource, [first.path], `Make ${first.path} the zone of ${list(b.objects, "or")}.`)
        : "Take the zone of both from one subnet.",
  };
}

function* inOneZone(plan: Plan, resource: Resource, { subnets: path, code, when }: Spread): Generator<RuleFinding> {
  if (when && resource.willBe(when[0]) !== when[1]) return;
  const found = resource.changes(path) && whereaboutsBy(plan, resource, { path, type: "aws_subnet" });
  // On an Outpost or in a Local Zone, whose name has more parts, one subnet will do.
  const [zone = "", another] = found ? found.zones : [];
  if (!found || another || !/^[a-z]+(-gov)?-[a-z]+-\d[a-z]$/.test(zone)) return;
  if (found.objects.some((it) => it.willBe("outpost_arn"))) return;
  yield {
    resource,
    related: found.objects,
    message: `It needs subnets in two zones, and has them only in ${plan.show(zone)}. AWS refuses with ${code}.`,
    fix: throughInputs(plan, resource, [path], `Give ${path} a subnet in another zone.`),
  };
}

/** An unknown list may be any selection of the subnets that it reads, so only a known one is judged. */
function* crowded(plan: Plan, resource: Resource, { subnets: path, code }: Spread): Generator<RuleFinding> {
  if (resource.isUnknown(path) || !resource.changes(path)) return;
  const byZone = indexBy(referentsOf(plan, resource, path, "aws_subnet"), (it) => it.after("availability_zone"));
  const [zone, subnets] = [...byZone].find(([, all]) => all.length > 1) ?? [];
  if (!zone || !subnets) return;
  yield {
    resource,
    related: subnets,
    message: `It takes one subnet of each zone, and ${list(subnets.slice(0, 2))} are both in ${plan.show(zone)}. AWS refuses with ${code}.`,
    fix: throughInputs(plan, resource, [path], `Leave one subnet of that zone in ${path}.`),
  };
}
