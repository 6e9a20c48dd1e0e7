// Things that only one object can have at a time, and whether the old holder lets go before the new one asks.
import { indexBy } from "../../collections";
import { canonical, type Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { destroy, precedes, type ApplyStep, write } from "./order";
import { soleReferentOf } from "./referents";
import { capacityOf, type Moment, templateOf } from "./servers";
import type { Slot } from "./slot";
import { type Hidden, type Outlook, outlookOf } from "./unknowns";

export interface Conflict<S extends Slot = Slot> {
  readonly slot: S;
  readonly claimant: Resource;
  readonly holder: Resource;
  readonly value: string;
  /** When the holder lets go, seen from the claim. */
  readonly release: "later" | "unordered" | "never";
  /** The launch template that makes the claim. */
  readonly template?: Resource;
  /** Set where the claimed value is unknown, and presumed to be today's. */
  readonly hidden?: Hidden;
}

interface Claim extends Pick<Conflict, "value" | "template" | "hidden"> {
  readonly key: string;
}

/** The steps, any one of which frees what `holder` has. */
export type Releases = (holder: Resource) => ApplyStep[];

/** At most one for each claimant. */
export function conflictsOver<S extends Slot>(
  plan: Plan,
  slots: readonly S[],
  releases: Releases = (holder) => (holder.destroys ? [destroy(holder)] : []),
): Conflict<S>[] {
  const members: { slot: S; resource: Resource }[] = [];
  const wanted: { slot: S; resource: Resource; claim: Claim }[] = [];
  for (const slot of slots) {
    for (const resource of plan.ofType(slot.type)) {
      if (slot.skips?.(plan, resource)) continue;
      members.push({ slot, resource });
      for (const claim of newClaims(plan, slot, resource)) wanted.push({ slot, resource, claim });
    }
  }
  if (wanted.length === 0) return [];

  const holders = indexBy(members, ({ slot, resource }) =>
    claimsOf(plan, slot, resource, "before").map(({ key }) => key),
  );
  const granted = new Map<string, Resource>();
  const conflicts = new Map<Resource, Conflict<S>>();
  for (const { slot, resource: claimant, claim } of wanted) {
    if (conflicts.has(claimant)) continue;
    const rival = granted.get(claim.key);
    if (!rival && !claim.hidden) granted.set(claim.key, claimant);

    const obstacleIn = (candidates: typeof members): Pick<Conflict, "holder" | "release"> | undefined => {
      for (const { slot: held, resource: holder } of candidates) {
        const drops = holder.updates && !holds(plan, held, holder, "after", claim);
        const release = releaseOf(plan, [...releases(holder), ...(drops ? [write(holder)] : [])], claimant);
        if (release && sharePlace(plan, claimant, holder)) return { holder, release };
      }
      return undefined;
    };
    // Its own old object tells the best story.
    const isOwn = claimant.isReplacedCreateFirst && holds(plan, slot, claimant, "before", claim);
    const obstacle =
      obstacleIn(isOwn ? [{ slot, resource: claimant }] : (holders.get(claim.key) ?? [])) ??
      (rival && sharePlace(plan, claimant, rival) ? { holder: rival, release: "never" as const } : undefined);
    if (obstacle) conflicts.set(claimant, { ...claim, ...obstacle, slot, claimant });
  }
  return [...conflicts.values()];
}

function holds(plan: Plan, slot: Slot, resource: Resource, moment: Moment, wanted: Claim): boolean {
  return claimsOf(plan, slot, resource, moment).some(({ key }) => key === wanted.key);
}

/** Undefined if the holder lets go in time. */
export function releaseOf(
  plan: Plan,
  steps: readonly ApplyStep[],
  claimant: Resource,
): Conflict["release"] | undefined {
  if (steps.length === 0) return "never";
  if (steps.some((step) => precedes(plan, step, write(claimant)))) return undefined;
  return steps.every((step) => precedes(plan, write(claimant), step)) ? "later" : "unordered";
}

function newClaims(plan: Plan, slot: Slot, resource: Resource): Claim[] {
  if (!resource.isWritten) return [];
  const claims = claimsOf(plan, slot, resource, "after");
  if (resource.creates) return claims;
  // An update launches nothing, and keeps what it already has.
  const held = new Set(claimsOf(plan, slot, resource, "before").map(({ key }) => key));
  return claims.filter(({ key, template }) => !template && !held.has(key));
}

function claimsOf(plan: Plan, slot: Slot, resource: Resource, moment: Moment): Claim[] {
  if (!resource.json.change[moment]) return [];
  const outlookAt = (owner: Resource, path: string): Outlook =>
    moment === "after" ? outlookOf(plan, owner, path) : { kind: "known" };

  const qualifier = slot.qualifier ? slot.qualifier(resource, moment) : "";
  if (qualifier === undefined) return [];
  let prefix = `${slot.pool ?? ""} ${qualifier}`;
  let hiddenScope: Hidden | undefined;
  for (const path of slot.scope ?? []) {
    const outlook = outlookAt(resource, path);
    if (outlook.kind === "new") {
      // Nothing is held in a new scope, but two may ask for the same thing in it.
      const scope = soleReferentOf(plan, resource, path, canonical(outlook.source.type));
      // A random suffix, say, is shared by scopes that differ.
      if (!scope?.creates || !scope.type.startsWith("aws_")) return [];
      prefix += `\nnew ${scope.address}`;
      continue;
    }
    // With no present value to go by, an unknown scope may be any.
    if (outlook.kind !== "known" && resource.was(path) === undefined) return [];
    if (outlook.kind === "hidden") hiddenScope = outlook;
    // State has 0 for a number that was left out.
    const values = resource[outlook.kind === "known" ? moment : "before"](path).filter((value) => value !== "0");
    prefix += `\n${values.join() || (slot.defaults?.[path]?.(plan, resource) ?? "")}`;
  }

  if (slot.isSingle) return [{ key: prefix, value: "", hidden: hiddenScope }];

  const claims = new Map<string, Claim>();
  const read = (owner: Resource, path: string, template?: Resource): void => {
    const outlook = outlookAt(owner, path);
    const hidden = outlook.kind === "hidden" ? outlook : undefined;
    for (const value of owner[hidden ? "before" : moment](path)) {
      for (const meaning of slot.meaningsOf?.(plan, value, resource, moment) ?? [value]) {
        const key = `${prefix}\n${meaning}`;
        if (!claims.has(key)) claims.set(key, { key, value, template, hidden: hidden ?? hiddenScope });
      }
    }
  };
  for (const path of slot.paths) read(resource, path);
  const template = slot.templatePaths && capacityOf(resource, moment) > 0 && templateOf(plan, resource, moment);
  if (template) for (const path of slot.templatePaths) read(template, path, template);
  return [...claims.values()];
}

/** False where the two are known to be in different regions or under different provider configurations. */
export function sharePlace(plan: Plan, claimant: Resource, holder: Resource): boolean {
  const agree = (a?: string, b?: string): boolean => a === undefined || b === undefined || a === b;
  return (
    agree(claimant.willBe("region") ?? claimant.was("region"), holder.was("region") ?? holder.willBe("region")) &&
    agree(plan.configuration.providerOf(claimant.block), plan.configuration.providerOf(holder.block))
  );
}
