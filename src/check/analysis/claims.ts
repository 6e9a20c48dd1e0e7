// Things that only one object can have at a time, and whether the old holder lets go before the new one asks.
import { append } from "../collections";
import type { Problem } from "../finding";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { causeOfCreateFirst } from "./create-first";
import { destroy, precedes, type Step, write } from "./order";
import { capacityOf, type Moment, templateOf } from "./servers";
import { outlookOf } from "./unknowns";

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
}

export interface Conflict {
  readonly claimant: Resource;
  readonly holder: Resource;
  readonly value: string;
  /** When the holder lets go, seen from the claim. */
  readonly release: "later" | "unordered" | "never";
  /** The launch template that makes the claim. */
  readonly template?: Resource;
  /** What hides the claimed value, which is then only presumed to be today's. */
  readonly hiddenBy?: Resource;
}

interface Claim extends Pick<Conflict, "value" | "template" | "hiddenBy"> {
  readonly key: string;
}

/** The steps, any one of which frees what `holder` has. */
export type Releases = (holder: Resource) => Step[];

export function* conflictsOver(
  plan: Plan,
  slots: readonly Slot[],
  releases: Releases = (holder) => (holder.destroys ? [destroy(holder)] : []),
): Generator<Conflict> {
  const members = slots.flatMap((slot) => plan.ofType(slot.type).map((resource) => ({ slot, resource })));
  const wanted = members
    .filter(({ resource }) => resource.isWritten)
    .map(({ slot, resource }) => ({ resource, claims: newClaims(plan, slot, resource) }))
    .filter(({ claims }) => claims.length > 0);
  if (wanted.length === 0) return;

  const holdings = new Map<string, { holder: Resource; steps: () => Step[] }[]>();
  for (const { slot, resource: holder } of members) {
    for (const { key } of claimsOf(plan, slot, holder, "before")) {
      const drops = (): boolean => !claimsOf(plan, slot, holder, "after").some((claim) => claim.key === key);
      const steps = (): Step[] => [...releases(holder), ...(holder.updates && drops() ? [write(holder)] : [])];
      append(holdings, key, { holder, steps });
    }
  }

  const granted = new Map<string, Resource>();
  for (const { resource: claimant, claims } of wanted) {
    for (const { key, ...claim } of claims) {
      const rivals = (holdings.get(key) ?? []).filter(({ holder }) => sharePlace(plan, claimant, holder));
      const waits = rivals.map(({ holder, steps }) => ({ holder, release: releaseOf(plan, steps(), claimant) }));
      const blocking = waits.filter(({ release }) => release !== undefined);
      const { holder, release } = blocking.find((it) => it.holder === claimant) ?? blocking[0] ?? {};
      const other = granted.get(key);

      if (holder && release) yield { ...claim, claimant, holder, release };
      else if (other && sharePlace(plan, claimant, other))
        yield { ...claim, claimant, holder: other, release: "never" };
      if (!other && !claim.hiddenBy) granted.set(key, claimant);
    }
  }
}

/** How a rule words its conflicts. */
export interface Wording {
  /** Such as "the network interface". */
  readonly thing: string;
  readonly outcome: string;
  /** A remedy that suits a create-first replacement better than giving up create-first. */
  readonly instead?: string;
}

export function describeConflict(plan: Plan, conflict: Conflict, { thing, outcome, instead }: Wording): Problem {
  const { claimant, holder, template, hiddenBy } = conflict;
  const asks = `asks for ${thing} ${plan.show(conflict.value)}${template ? ` through ${template}` : ""}`;
  const doubt = hiddenBy ? `The value is unknown until ${hiddenBy} is resolved. If it stays as it is: ` : "";
  const common = { resource: claimant, severity: hiddenBy && ("note" as const) };

  if (holder.address === claimant.address) {
    const cause = causeOfCreateFirst(plan, claimant);
    const old = holder.isDeposed ? "a deposed one" : "the old one";
    return {
      ...common,
      related: [...cause.related, template, hiddenBy],
      message: `${doubt}The new object is created first and ${asks} while ${old} still holds it. ${outcome} ${cause.explanation}`,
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
    related: [holder, template, hiddenBy],
    message: `${doubt}It ${asks}, but ${story} ${outcome}`,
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
  const claims = claimsOf(plan, slot, resource, "after");
  if (resource.creates) return claims;
  // An update launches nothing, and keeps what it already has.
  const held = new Set(claimsOf(plan, slot, resource, "before").map(({ key }) => key));
  return claims.filter(({ key, template }) => !template && !held.has(key));
}

function claimsOf(plan: Plan, slot: Slot, resource: Resource, moment: Moment): Claim[] {
  if (!resource.json.change[moment] || capacityOf(resource, moment) === 0) return [];

  let prefix = slot.pool ?? "";
  let scopeHiddenBy: Resource | undefined;
  for (const path of slot.scope ?? []) {
    const outlook = moment === "after" ? outlookOf(plan, resource, path) : undefined;
    if (outlook?.kind === "new") return [];
    if (outlook?.kind === "hidden") scopeHiddenBy = outlook.source;
    const values = outlook?.kind === "known" ? resource.after(path) : resource.before(path);
    // State has 0 for a number that was left out.
    prefix += `\n${values.filter((value) => value !== "0").join()}`;
  }

  const claims = new Map<string, Claim>();
  const read = (owner: Resource, path: string, template?: Resource): void => {
    const outlook = moment === "after" ? outlookOf(plan, owner, path) : undefined;
    const hiddenBy = outlook?.kind === "hidden" ? outlook.source : undefined;
    for (const value of hiddenBy ? owner.before(path) : owner[moment](path)) {
      const key = `${prefix}\n${value}`;
      if (!claims.has(key)) claims.set(key, { key, value, template, hiddenBy: hiddenBy ?? scopeHiddenBy });
    }
  };
  for (const path of slot.paths) read(resource, path);
  const template = slot.templatePaths && templateOf(plan, resource, moment);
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
