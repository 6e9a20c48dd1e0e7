// Things that only one object can have at a time, and whether the old holder lets go before the new one asks.
import { indexBy } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import type { Problem } from "../finding";
import { causeOfCreateFirst } from "./create-first";
import { destroy, precedes, type Step, write } from "./order";
import { capacityOf, type Moment, templateOf } from "./servers";
import { doubtOf, type Hidden, type Outlook, outlookOf } from "./unknowns";

/** Where a resource type names an exclusive thing. */
export interface Slot {
  readonly type: string;
  readonly paths: readonly string[];
  /** Paths in the launch template that it starts instances from. */
  readonly templatePaths?: readonly string[];
  /** Arguments that must match as well, such as the VPC in which a name is unique. */
  readonly scope?: readonly string[];
  /** Slots compete only with those of the same pool. @default one pool for the whole rule */
  readonly pool?: string;
  /** What AWS assumes for an argument of the scope that is left out. */
  readonly defaults?: Readonly<Record<string, (plan: Plan, resource: Resource) => string | undefined>>;
  /** Leaves out a resource that neither holds nor asks. */
  skips?(plan: Plan, resource: Resource): boolean;
}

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
export type Releases = (holder: Resource) => Step[];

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

/** How a rule words its conflicts. */
export interface Wording {
  /** Such as "the network interface". */
  readonly thing: string;
  readonly outcome: string;
  /** A remedy that suits a create-first replacement better than giving up create-first. */
  readonly instead?: string;
}

export function describeConflict(
  plan: Plan,
  conflict: Omit<Conflict, "slot">,
  { thing, outcome, instead }: Wording,
): Problem {
  const { claimant, holder, template, hidden } = conflict;
  const asks = `asks for ${thing} ${plan.show(conflict.value)}${template ? ` through ${template}` : ""}`;
  const { preface, severity } = doubtOf(hidden);
  const common = { resource: claimant, severity };

  if (holder.address === claimant.address) {
    const cause = causeOfCreateFirst(plan, claimant);
    const old = holder.isDeposed ? "a deposed one" : "the old one";
    return {
      ...common,
      related: [...cause.related, template, hidden?.source],
      message: `${preface}The new object is created first and ${asks} while ${old} still holds it. ${outcome} ${cause.explanation}`,
      fix: instead ? `${instead} Otherwise: ${cause.remedy}` : cause.remedy,
    };
  }
  const { story, fix } = {
    never: { story: `${holder} holds it and keeps it.`, fix: `Ask for another one, or first take it from ${holder}.` },
    later: { story: `${holder} lets go of it only afterwards.`, fix: inTwoApplies(holder) },
    unordered: { story: `nothing makes ${holder} let go of it first, so the two race.`, fix: inTwoApplies(holder) },
  }[conflict.release];
  return {
    ...common,
    related: [holder, template, hidden?.source],
    message: `${preface}It ${asks}, but ${story} ${outcome}`,
    fix,
  };
}

function inTwoApplies(holder: Resource): string {
  return (
    `If this is ${holder.address} under a new address, say so with a moved block. ` +
    `Otherwise use two applies: first remove or change ${holder.address}, then add the new use.`
  );
}

/** Undefined if the holder lets go in time. */
export function releaseOf(plan: Plan, steps: readonly Step[], claimant: Resource): Conflict["release"] | undefined {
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

  let prefix = slot.pool ?? "";
  let hiddenScope: Hidden | undefined;
  for (const path of slot.scope ?? []) {
    const outlook = outlookAt(resource, path);
    // With no present value to go by, an unknown scope may be any.
    if (outlook.kind === "new" || (outlook.kind !== "known" && resource.was(path) === undefined)) return [];
    if (outlook.kind === "hidden") hiddenScope = outlook;
    // State has 0 for a number that was left out.
    const values = resource[outlook.kind === "known" ? moment : "before"](path).filter((value) => value !== "0");
    prefix += `\n${values.join() || (slot.defaults?.[path]?.(plan, resource) ?? "")}`;
  }

  const claims = new Map<string, Claim>();
  const read = (owner: Resource, path: string, template?: Resource): void => {
    const outlook = outlookAt(owner, path);
    const hidden = outlook.kind === "hidden" ? outlook : undefined;
    for (const value of owner[hidden ? "before" : moment](path)) {
      const key = `${prefix}\n${value}`;
      if (!claims.has(key)) claims.set(key, { key, value, template, hidden: hidden ?? hiddenScope });
    }
  };
  for (const path of slot.paths) read(resource, path);
  const template = slot.templatePaths && capacityOf(resource, moment) > 0 && templateOf(plan, resource, moment);
  if (template) for (const path of slot.templatePaths) read(template, path, template);
  return [...claims.values()];
}

/** False where the two are known to be in different regions or under different provider configurations. */
function sharePlace(plan: Plan, claimant: Resource, holder: Resource): boolean {
  const agree = (a?: string, b?: string): boolean => a === undefined || b === undefined || a === b;
  return (
    agree(claimant.willBe("region"), holder.was("region") ?? holder.willBe("region")) &&
    agree(plan.configuration.providerOf(claimant.block), plan.configuration.providerOf(holder.block))
  );
}
