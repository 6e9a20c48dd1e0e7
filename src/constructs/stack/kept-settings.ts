import { Aspects, TerraformDataSource, TerraformResource } from "cdktf";
import type { Construct, IConstruct } from "constructs";
import { isDeepStrictEqual } from "node:util";
import { type Body, copyOf, isPlain } from "./json-body";
import { tagCounter, TagMerge } from "./tag-overrides";

// A setter of CDKTF takes the place of all that an argument had. Where safety rests on that, the app's value is added.

/** Keeps the tags, the lifecycle and the order that these have now, whatever the app does to them before the synth. */
export function keepSettings(scope: Construct, made: readonly IConstruct[]): void {
  const count = tagCounter(scope);
  for (const element of made) {
    // An aspect that tags everything would turn a lookup's tags into other filters.
    if (element instanceof TerraformDataSource) mend(element, ({ tags }) => ({ tags }));
    if (!(element instanceof TerraformResource)) continue;
    mend(element, (defined, now) => ({
      ...new TagMerge(scope, element, count).of(defined, now),
      lifecycle: union(defined.lifecycle, now.lifecycle),
      depends_on: union(defined.depends_on, now.depends_on),
    }));
  }
}

/** `changes` gives the arguments to replace, from the body as it is now and as the app leaves it. */
function mend(element: TerraformResource | TerraformDataSource, changes: (defined: Body, now: Body) => Body): void {
  const synthesize = element.toTerraform.bind(element) as () => Record<string, Record<string, Record<string, Body>>>;
  const bodyIn = ({ resource, data }: ReturnType<typeof synthesize>): Body =>
    (resource ?? data)?.[element.terraformResourceType]?.[element.friendlyUniqueId] ?? {};
  const defined = copyOf(bodyIn(synthesize()));
  let mended: Body = {};
  // On the element itself, so that it runs after the aspects of the stack.
  Aspects.of(element).add({ visit: () => (mended = changes(defined, bodyIn(synthesize()))) });
  // An override would not do, since CDKTF appends to a list where this has to replace it.
  element.toTerraform = () => {
    const json = synthesize();
    Object.assign(bodyIn(json), mended);
    return json;
  };
}

/** Lists are joined, and a single value that the app has set wins. */
function union(berths: unknown, apps: unknown): unknown {
  if (Array.isArray(berths) && Array.isArray(apps)) {
    const lost = berths.filter((item) => !apps.some((other) => isDeepStrictEqual(item, other)));
    return [lost, apps].flat();
  }
  if (!isPlain(berths) || !isPlain(apps)) return apps ?? berths;
  return Object.fromEntries(Object.keys({ ...berths, ...apps }).map((key) => [key, union(berths[key], apps[key])]));
}
