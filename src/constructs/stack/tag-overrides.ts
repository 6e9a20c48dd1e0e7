import { TerraformLocal, type TerraformResource, Tokenization } from "cdktf";
import type { Construct } from "constructs";
import { isDeepStrictEqual } from "node:util";
import { UserError } from "../../errors";
import { TAG_PREFIX } from "../../protocol";
import { TAG_KEYS } from "../preflight/tags";
import { blocksIn, type Body, isPlain } from "./json-body";

// CDKTF lets a setter or an override take the place of a whole map. Servers find their parts by Berth's tags, so here
// the app's tags are laid on top instead, as those of a module's caller are.

export class TagMerge {
  constructor(
    private readonly scope: Construct,
    private readonly resource: TerraformResource,
    private readonly count: (keys: unknown) => void,
  ) {}

  /** The arguments that hold tags and that the app has changed, with the tags of both. */
  of(defined: Body, now: Body): Body {
    const mergers: Record<string, (berths: unknown, apps: unknown) => unknown> = {
      tags: (berths, apps) => this.maps(berths, apps, "tags"),
      root_block_device: (berths, apps) => this.blocks(blocksIn(berths)[0], blocksIn(apps)[0], "root"),
      tag_specifications: (berths, apps) => this.specifications(berths, apps),
      dynamic: (berths, apps) =>
        isDeepStrictEqual(blocksIn(berths)[0]?.tag, blocksIn(apps)[0]?.tag)
          ? apps
          : this.refuse(
              "An override of dynamic.tag would drop Berth's tags. Add yours with putTag, or to the prop tags.",
            ),
    };
    if (defined.dynamic) this.count(blocksIn(now.tag).map(({ key }) => key));
    return Object.fromEntries(
      Object.entries(mergers)
        .filter(([name]) => defined[name] !== undefined && !isDeepStrictEqual(defined[name], now[name]))
        .map(([name, merge]) => [name, merge(defined[name], now[name])]),
    );
  }

  private specifications(berths: unknown, apps: unknown): Body[] {
    if (typeof apps === "string" || Tokenization.isResolvable(apps)) {
      this.refuse(
        "A token in tag_specifications would drop Berth's tags. Give a list, in which the tags may be tokens.",
      );
    }
    const byType = new Map(blocksIn(apps).map((it) => [it.resource_type, it]));
    for (const it of blocksIn(berths)) {
      byType.set(it.resource_type, this.blocks(it, byType.get(it.resource_type), String(it.resource_type)));
    }
    return [...byType.values()];
  }

  private blocks(berths: Body | undefined, apps: Body | undefined, place: string): Body {
    return { ...(apps ?? berths), tags: this.maps(berths?.tags, apps?.tags, place) };
  }

  private maps(berths: unknown, apps: unknown, place: string): unknown {
    if (apps === undefined || apps === null || isDeepStrictEqual(berths, apps)) return berths;
    if (isPlain(apps)) {
      const added = Object.keys(apps).filter((key) => !isPlain(berths) || !isDeepStrictEqual(apps[key], berths[key]));
      const reserved = added.find((key) => key.toLowerCase().startsWith(TAG_PREFIX));
      if (reserved) this.refuse(`The tag ${reserved} is reserved, as servers find their parts by it. Use another key.`);
      this.count(added.filter((key) => apps[key] !== null));
      if (isPlain(berths)) return { ...berths, ...apps };
    }
    // Only Terraform can merge an expression. A local takes both maps in the syntax that they have.
    const { friendlyUniqueId, terraformResourceType } = this.resource;
    const both = setLocal(this.scope, `${friendlyUniqueId}_${terraformResourceType}_${place}`, [berths, apps]);
    const allowed = `{ for key, value in ${both}[1] : key => value if !startswith(key, "${TAG_PREFIX}") }`;
    if (!isPlain(apps)) this.count(`\${keys(${allowed})}`);
    return `\${merge(${both}[0], ${allowed})}`;
  }

  private refuse(fault: string): never {
    throw new UserError(`${this.resource.node.path}: ${fault}`);
  }
}

/** Adds keys to those that the plan counts. A key that the app puts on one resource of the group counts on all. */
export function tagCounter(scope: Construct): (keys: unknown) => void {
  const counted = scope.node.tryFindChild(`local.${TAG_KEYS}`) as TerraformLocal | undefined;
  if (!counted) return () => undefined;
  const label = `${counted.friendlyUniqueId}_of_the_app`;
  const lists = [(counted.toTerraform() as { locals: Body }).locals[counted.friendlyUniqueId]];
  return (keys) => {
    if ([[], ...lists].some((known) => isDeepStrictEqual(known, keys))) return;
    lists.push(keys);
    counted.expression = `\${distinct(flatten(${setLocal(scope, label, lists)}))}`;
  };
}

/** An app may be synthesized more than once. */
function setLocal(scope: Construct, label: string, value: unknown): string {
  scope.node.tryRemoveChild(label);
  new TerraformLocal(scope, label, value).overrideLogicalId(label);
  return `local.${label}`;
}
