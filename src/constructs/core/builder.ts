import { TerraformDataSource, type TerraformMetaArguments, TerraformResource } from "cdktf";
import type { Construct } from "constructs";
import { entriesOf, Expression, isList, sourceOf, type Text, type Value, type ValueMap } from "../../hcl";
import type { Host } from "./host";
import { encode } from "./json-syntax";
import { type Element, Ref } from "./ref";

interface ElementType<Config, Made extends Element> {
  new (scope: Construct, id: string, config: Config): Made;
  readonly tfResourceType: string;
}

/** A binding's config in which any argument may be left to Terraform. Names and nesting are still checked. */
export type Arguments<Config> = { readonly [Key in keyof Config]: Argument<Config[Key]> };
type Argument<Type> = Type extends readonly (infer Item)[]
  ? Item extends object
    ? readonly Arguments<Item>[]
    : Value
  : Type extends object
    ? string extends keyof Type
      ? Value
      : Arguments<Type>
    : Type extends undefined
      ? undefined
      : Value;

export interface Condition extends ValueMap {
  readonly condition: Expression;
  readonly errorMessage: Value;
}

export interface Options {
  readonly comment?: string;
  readonly errorHint?: string;
  readonly notes?: Readonly<Record<string, string>>;
  /** The group's name, for a resource whose address in a stack follows that and not the construct's id. */
  readonly named?: Text;
  readonly count?: Value;
  readonly forEach?: Value;
  /** `dynamic` blocks by name, in Terraform's own spelling. */
  readonly dynamic?: ValueMap;
  readonly dependsOn?: readonly Pick<Ref, "address">[];
  readonly lifecycle?: {
    readonly createBeforeDestroy?: true;
    readonly preventDestroy?: true;
    readonly ignoreChanges?: readonly string[];
    readonly replaceTriggeredBy?: readonly Expression[];
    readonly precondition?: readonly Condition[];
    readonly postcondition?: readonly Condition[];
  };
}

/** Adds CDKTF resources to a host, under labels that people can read. */
export class Builder {
  constructor(
    readonly host: Host,
    private readonly file = "main.tf",
    /** Gets the `type.label` of each resource that is added. */
    private readonly declared: string[] = [],
  ) {}

  /** A builder whose resources a module prints in another file. */
  in(file: string, declared = this.declared): Builder {
    return new Builder(this.host, file, declared);
  }

  local(name: string, value: Value, comment?: string): Value {
    return this.host.local(name, value, { file: this.file, comment });
  }

  add<Config, Made extends Element>(
    Type: ElementType<Config, Made>,
    label: string,
    config: NoInfer<Arguments<Omit<NonNullable<Config>, keyof TerraformMetaArguments>>>,
    options: Options = {},
  ): Ref<Made> {
    const { scope, provider } = this.host;
    const prefix = options.named === undefined ? this.host.prefix : this.host.prefixFor(options.named);
    const kind = `${Type.prototype instanceof TerraformDataSource ? "data." : ""}${Type.tfResourceType}`;
    const address = `${kind}.${prefix}${label}`;
    this.host.claim(address);
    if (kind === Type.tfResourceType) this.declared.push(`${kind}.${label}`);
    const id = `${kind}.${label}`;
    // A group that is defined again keeps some of its resources.
    const element =
      (scope.node.tryFindChild(id) as Made | undefined) ?? new Type(scope, id, encode(config as ValueMap) as Config);
    element.overrideLogicalId(prefix + label);
    if (Type.tfResourceType.startsWith("aws_")) element.provider = provider;
    setMetaArguments(element, options);
    const { comment, errorHint, notes } = options;
    this.host.place(element, { file: this.file, comment, errorHint, notes, order: config });
    return new Ref(element, address);
  }
}

function setMetaArguments(element: Element, { count, forEach, dynamic, dependsOn, lifecycle }: Options): void {
  for (const [name, value] of entriesOf({ count, for_each: forEach, dynamic })) {
    element.addOverride(name, encode(name === "dynamic" ? value : new Expression(sourceOf(value))));
  }
  // Terraform wants bare addresses in both of these, where CDKTF would write interpolations.
  if (dependsOn?.length) element.dependsOn = dependsOn.map(({ address }) => address);
  const replaceTriggeredBy = lifecycle?.replaceTriggeredBy?.map(({ source }) => source);
  const rules = entriesOf({ ...lifecycle, replaceTriggeredBy }).filter(([, rule]) => !isList(rule) || rule.length);
  if (rules.length > 0) element.lifecycle = encode(Object.fromEntries(rules)) as TerraformResource["lifecycle"];
}
