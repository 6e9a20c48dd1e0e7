import { once } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import type { RuleFinding } from "../finding";

/** Hidden by `source`, and it may well turn out as it is today. */
export interface Hidden {
  readonly kind: "hidden";
  readonly source: Resource;
  /** Nothing in the plan could change it. */
  readonly isSteady: boolean;
}

/** What to expect of an argument once the apply has computed it. */
export type Outlook =
  | { readonly kind: "known" }
  /** Not configured, so AWS chooses, or computed from nothing that the plan shows. */
  | { readonly kind: "unset" }
  /** Taken from an object that this plan creates or changes, so it differs from today's. */
  | { readonly kind: "new"; readonly source: Resource }
  | Hidden;

/** Attributes that a replacement makes unknown but seldom changes. */
const SELDOM_NEW = new Set(["availability_zone", "availability_zone_id", "vpc_id", "subnet_id", "owner_id", "zone_id"]);

/** Look-ups that nearly every module makes for its policies. They are the last to be blamed for another value. */
const BOILERPLATE =
  /\bdata\.aws_(caller_identity|default_tags|iam_policy_document|iam_session_context|partition|region|service_principal)\./;

export function outlookOf(plan: Plan, resource: Resource, path: string, passed: Resource[] = []): Outlook {
  if (!resource.isUnknown(path)) return { kind: "known" };
  const trace = plan.configuration.trace(resource.block, path);
  if (!trace && !isDynamicBlock(resource, path)) return { kind: "unset" };
  // The dependencies in state can form a loop.
  if (passed.includes(resource)) return { kind: "unset" };
  const today = resource.was(path);
  const judgeOne = (source: Resource, attribute?: string): Outlook =>
    judge(plan, source, attribute, today ?? "", [...passed, resource]);

  const outlooks = (trace?.sources ?? []).flatMap(({ block, attribute }) => {
    const source = pendingIn(plan, block, resource, attribute);
    return source ? [judgeOne(source, attribute ?? source.attributeThatWas(today))] : [];
  });

  // Behind a local value may be any of its dependencies. One that is replaced counts if it had today's value.
  let lastResort: Outlook = { kind: "unset" };
  const suspects = (trace?.isPartial ?? true) ? [...plan.dependenciesOf(resource.block)] : [];
  for (const block of suspects.sort((a, b) => Number(BOILERPLATE.test(a)) - Number(BOILERPLATE.test(b)))) {
    const source = pendingIn(plan, block, resource);
    if (!source) continue;
    const attribute = source.attributeThatWas(today);
    const outlook = judgeOne(source, attribute);
    if (outlook.kind === "hidden") outlooks.push({ ...outlook, isSteady: outlook.isSteady && !source.isData });
    else if (attribute !== undefined || !source.json.change.before) outlooks.push(outlook);
    else lastResort = outlook;
  }
  return outlooks.find(({ kind }) => kind === "new") ?? outlooks[0] ?? lastResort;
}

/** How a finding that rests on a hidden value begins, and how grave it can be. */
export function doubtOf(hidden: Hidden | undefined): { preface: string } & Pick<RuleFinding, "severity"> {
  if (!hidden) return { preface: "" };
  const unknown = `A value is unknown until ${hidden.source} is resolved`;
  return hidden.isSteady
    ? { preface: `${unknown}, but nothing in this plan suggests that it changes. ` }
    : { preface: `${unknown}. If it stays as it is: `, severity: "note" };
}

/** The instance of `block` from which `near` could get an unknown value. */
function pendingIn(plan: Plan, block: string, near: Resource, attribute = ""): Resource | undefined {
  const isPending = (it?: Resource): boolean => !!it && (it.isWritten || it.isDeferred) && it.isUnknown(attribute);
  return [plan.counterpart(block, near), plan.pendingInstanceOf(block)].find(isPending);
}

function judge(
  plan: Plan,
  source: Resource,
  attribute: string | undefined,
  today: string,
  passed: Resource[],
): Outlook {
  const isWhole = TAKEN_WHOLE.test(today);
  if (source.isDeferred) {
    const isOnlyLate = source.reason === "read_because_dependency_pending";
    return { kind: "hidden", source, isSteady: isWhole && isOnlyLate && !writtenTypes(plan).has(source.type) };
  }
  // Any change to a terraform_data makes all of its output unknown, though that is only a copy of its input.
  if (source.type === "terraform_data" && (attribute ?? "output") === "output") {
    const input = source.after("input");
    if (input.includes(today)) return { kind: "hidden", source, isSteady: true };
    if (input.length > 0 && !source.changes("input")) return { kind: "hidden", source, isSteady: false };
  }
  const isHidden =
    source.isReplaced &&
    attribute &&
    SELDOM_NEW.has(attribute) &&
    outlookOf(plan, source, attribute, passed).kind !== "new";
  return isHidden ? { kind: "hidden", source, isSteady: false } : { kind: "new", source };
}

/** An id, an ARN or an address. Any other value may be put together from parts that the plan does not show. */
const TAKEN_WHOLE = /^(arn:.*|[a-z]+-[0-9a-f]{8,}|[\d./]{7,})$/;

/** A look-up of one of these types may find something other than it did. */
const writtenTypes = once((plan: Plan) => new Set(plan.resources.filter((it) => it.isWritten).map((it) => it.type)));

// A block that is not configured at all is unknown as a whole. One with known parts must have been written somewhere.
function isDynamicBlock(resource: Resource, path: string): boolean {
  const [name = ""] = path.split(".");
  return name !== path && Array.isArray((resource.json.change.after as Record<string, unknown> | null)?.[name]);
}
