import { hcl, type Value } from "../../hcl";
import { labelOf } from "../../spec";
import type { Context } from "../core/context";
import type { Launch } from "./runner";

const WHY =
  "The provider's default_tags, which it gives neither to an Auto Scaling group nor to what that launches. " +
  "Their data source would be unknown under depends_on, so they are read off a resource.";

/** Empty if the caller brings both the instance profile and every interface. */
export function defaultTagsOf(context: Context, { permissions: { profile }, identity }: Launch): Value {
  const tagged = profile ?? identity.interfaces.find(({ resource }) => resource)?.resource;
  if (!tagged) return {};
  const builder = profile ? context.main : context.of(identity.server);
  const name = profile ? "default_tags" : labelOf(identity.server.name, "default_tags");
  const added = hcl`{ for key, value in ${tagged.get("tags_all")} : key => value if !contains(keys(${tagged.get("tags")}), key) }`;
  return context.once(name, () => builder.local(name, added, WHY));
}
