// How a conflict over an exclusive thing is told, and what ends it.
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { applyOnly, canMove, movedBlock } from "../advice";
import type { RuleFinding } from "../finding";
import { list } from "../wording";
import type { Conflict } from "./claims";
import { causeOfCreateFirst } from "./create-first";
import { doubtOf } from "./unknowns";

type Told = Omit<Conflict, "slot">;

/** How a rule words its conflicts. */
export interface Wording {
  /** Such as "the network interface". */
  readonly thing: string;
  readonly outcome: string;
  /** A remedy that suits a create-first replacement better than giving up create-first. */
  readonly instead?: string;
}

/** Tells a swap, or a shift along a list, as the one dispute that it is. */
export function* describeConflicts<C extends Told>(
  plan: Plan,
  conflicts: readonly C[],
  wordsFor: (conflict: C) => Wording,
): Generator<RuleFinding> {
  const handovers = conflicts.filter((it) => it.release !== "never" && it.holder.address !== it.claimant.address);
  const waiting = new Map(handovers.map((it) => [it.claimant, it]));
  const holders = new Set(handovers.map(({ holder }) => holder));
  for (const it of conflicts) if (!waiting.has(it.claimant)) yield describeConflict(plan, it, wordsFor(it));

  // A chain begins with one whose own value nobody wants. What is left then are circles.
  const isHead = (it: C): number => Number(!holders.has(it.claimant));
  for (const head of handovers.sort((a, b) => isHead(b) - isHead(a))) {
    const chain: C[] = [];
    for (let link = waiting.get(head.claimant); link; link = waiting.get(link.holder)) {
      chain.push(link);
      waiting.delete(link.claimant);
    }
    if (chain.length === 1) yield describeConflict(plan, head, wordsFor(head));
    else if (chain.length > 1) yield describeChain(plan, head, chain, wordsFor(head));
  }
}

function describeConflict(plan: Plan, conflict: Told, words: Wording): RuleFinding {
  const { claimant, holder, template, hidden, release } = conflict;
  const { outcome, instead } = words;
  const asks = askOf(plan, conflict, words);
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
  const story = {
    never: holder.json.change.before ? `${holder} holds it and keeps it.` : `so does ${holder}.`,
    later: `${holder} lets go of it only afterwards.`,
    unordered: `nothing makes ${holder} let go of it first, so the two race. ${IF_EARLY}`,
  }[release];
  return {
    ...common,
    related: [holder, template, hidden?.source],
    message: `${preface}It ${asks}, but ${story} ${outcome}`,
    fix: release === "never" ? `Ask for another one, or first take it from ${holder}.` : handOver(holder, claimant),
  };
}

const IF_EARLY = "That may go well. If it asks too early:";

function askOf(plan: Plan, { value, template }: Told, { thing }: Wording): string {
  return `asks for ${thing} ${plan.show(value)}${template ? ` through ${template}` : ""}`;
}

function handOver(holder: Resource, claimant: Resource): string {
  if (canMove(holder, claimant)) {
    return (
      `If it is not the same object, remove ${holder.address} in an apply of its own first. ` +
      `If it is, add this moved block to the root module:${movedBlock(holder, claimant)}`
    );
  }
  const inTwoApplies = `Use two applies: first remove or change ${holder.address}, then add the new use.`;
  return holder.block === claimant.block && isCounted(holder) ? `${KEEP_PLACES} ${inTwoApplies}` : inTwoApplies;
}

const isCounted = (resource: Resource): boolean => typeof resource.json.index === "number";
const KEEP_PLACES = "count goes by position: leave each entry of the list where it was, and add new ones at the end.";

function describeChain(plan: Plan, head: Told, chain: readonly Told[], words: Wording): RuleFinding {
  const holders = chain.map(({ holder }) => holder);
  const isCircle = holders.includes(head.claimant);
  const others = holders.filter((it) => it !== head.claimant);
  const { preface, severity } = doubtOf(head.hidden);
  const opening = `${preface}It ${askOf(plan, head, words)}, which ${head.holder} has`;
  const common = { resource: head.claimant, related: holders, severity };

  if (isCircle) {
    // What changes in place lets go only by getting its new value.
    const isStuck = holders.every((it) => it.updates);
    const odds = isStuck ? "Whichever goes first asks for what another still has." : `They race. ${IF_EARLY}`;
    return {
      ...common,
      message: `${opening}: it swaps with ${list(others)}. ${odds} ${words.outcome}`,
      fix: `Use two applies: first give each of them a value that none of them has or wants, then the final ones.`,
    };
  }
  const last = others.at(-1) as Resource;
  return {
    ...common,
    message: `${opening}, and so on along ${list(others)}. Nothing orders them, so they race. ${IF_EARLY} ${words.outcome}`,
    fix: isCounted(last) ? KEEP_PLACES : `Change one of them an apply, beginning with the last:${applyOnly(last)}`,
  };
}
