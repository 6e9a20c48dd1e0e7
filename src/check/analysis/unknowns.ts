import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";

/** What to expect of an argument once the apply has computed it. */
export type Outlook =
  | { readonly kind: "known" }
  /** Not configured: AWS chooses. */
  | { readonly kind: "unset" }
  /** Taken from an object that this plan creates or changes, so it differs from today's. */
  | { readonly kind: "new"; readonly source: Resource }
  /** Hidden by `source`, and it may well turn out as it is today. */
  | { readonly kind: "hidden"; readonly source: Resource };

/** Attributes that a replacement makes unknown but seldom changes. */
const STEADY = new Set(["availability_zone", "availability_zone_id", "vpc_id", "subnet_id", "owner_id", "zone_id"]);

export function outlookOf(plan: Plan, resource: Resource, path: string): Outlook {
  if (!resource.isUnknown(path)) return { kind: "known" };

  const trace = plan.configuration.trace(resource.block, path);
  if (!trace && !isDynamicBlock(resource, path)) return { kind: "unset" };

  const sources = [...(trace?.sources ?? [])];
  if (trace?.isPartial ?? true) sources.push(...[...plan.dependenciesOf(resource.block)].map((block) => ({ block })));

  let hidden: Outlook | undefined;
  for (const { block, attribute } of sources) {
    const source = plan.counterpart(block, resource);
    if (!source || !(source.isWritten || source.isDeferred)) continue;
    if (!source.isUnknown(attribute ?? "")) continue;
    if (!hides(source, attribute ?? path, resource.was(path))) return { kind: "new", source };
    hidden ??= { kind: "hidden", source };
  }
  return hidden ?? { kind: "unset" };
}

function hides(source: Resource, attribute: string, today: string | undefined): boolean {
  if (source.isDeferred) return true;
  if (source.creates) return source.isReplaced && STEADY.has(attribute);
  // Any edit of a terraform_data's input makes all of its output unknown.
  return source.type === "terraform_data" && today !== undefined && source.after("input").includes(today);
}

// A block that is not configured at all is unknown as a whole. One with known parts must have been written somewhere.
function isDynamicBlock(resource: Resource, path: string): boolean {
  const [name = ""] = path.split(".");
  return name !== path && Array.isArray((resource.json.change.after as Record<string, unknown> | null)?.[name]);
}
