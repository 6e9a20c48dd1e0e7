import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../collections";
import { blockOf, moduleOf } from "../address";
import type { ChangeJson, StateResourceJson } from "./json";
import { isMarkedAt, valuesAt } from "./values";

/**
 * One object of a plan or a state: a resource instance, a deposed object or a data source.
 *
 * A path names an attribute, with dots for nested blocks and no list indexes: `network_interface.device_index`.
 * Values come back as strings. Null, "" and unknown values are left out.
 */
export class Resource {
  readonly address: string;
  readonly type: string;
  /** The address without instance keys. Terraform records dependencies between blocks. */
  readonly block: string;
  readonly creates: boolean;
  readonly updates: boolean;
  readonly destroys: boolean;
  private knownModule?: string;

  constructor(
    readonly json: ChangeJson,
    private readonly prior?: StateResourceJson,
  ) {
    const { actions } = json.change;
    this.address = json.address;
    this.type = json.type;
    this.block = blockOf(json.address);
    this.creates = actions.includes("create");
    this.updates = actions.includes("update");
    this.destroys = actions.includes("delete");
  }

  /** An object that is in the state, and for which nothing is planned. */
  static unchanged(object: StateResourceJson): Resource {
    const { address, mode, type, index, deposed_key, values, sensitive_values } = object;
    const change = { actions: ["no-op"], before: values, after: values, before_sensitive: sensitive_values };
    return new Resource({ address, mode, type, index, deposed: deposed_key, change }, object);
  }

  get module(): string {
    return (this.knownModule ??= moduleOf(this.address));
  }

  /** The address by which its own module refers to it. */
  get label(): string {
    return this.address.slice(this.module.length);
  }

  /** The block's last word: `a_main` in `module.proxy.aws_eip.a_main[0]`. */
  get name(): string {
    return this.block.slice(this.block.lastIndexOf(".") + 1);
  }

  /** Where a `moved` block takes it from. */
  get previousAddress(): string | undefined {
    return this.json.previous_address;
  }

  get existsBefore(): boolean {
    return isRecord(this.json.change.before);
  }

  get existsAfter(): boolean {
    return isRecord(this.json.change.after);
  }

  /** The apply does anything at all with it. */
  get isChanged(): boolean {
    return this.json.change.actions[0] !== "no-op" || !!this.json.change.importing;
  }

  get isData(): boolean {
    return this.json.mode === "data";
  }

  /** A data source that is read only during the apply. */
  get isDeferred(): boolean {
    return this.json.change.actions.includes("read");
  }

  get isDeposed(): boolean {
    return this.json.deposed !== undefined;
  }

  get isTainted(): boolean {
    return this.prior?.tainted === true;
  }

  get isReplaced(): boolean {
    return this.creates && this.destroys;
  }

  get isReplacedCreateFirst(): boolean {
    return this.isReplaced && this.json.change.actions[0] === "create";
  }

  /** Created or updated, so its new values are sent to AWS. */
  get isWritten(): boolean {
    return this.creates || this.updates;
  }

  /**
   * Nothing changes but the tags that the provider adds to every resource. A refresh shows a former one of those among
   * the resource's own, so losing one of its own counts too.
   */
  get takesOnlyDefaultTags(): boolean {
    const { before, after } = this.json.change;
    if (!this.updates || !isRecord(before) || !isRecord(after)) return false;
    const untagged = (values: unknown): string =>
      JSON.stringify(values, (key, it: unknown) => (key === "tags" || key === "tags_all" ? undefined : it));
    const ownTags = Object.entries(isRecord(after.tags) ? after.tags : {});
    return (
      untagged(before) === untagged(after) &&
      !isDeepStrictEqual(before.tags_all, after.tags_all) &&
      ownTags.every(([key, value]) => isRecord(before.tags) && before.tags[key] === value)
    );
  }

  get reason(): string | undefined {
    return this.json.action_reason;
  }

  /** The blocks that it depended on, directly or not. Empty for a new resource. */
  get priorDependencies(): readonly string[] {
    return this.prior?.depends_on ?? [];
  }

  /** The paths whose change forces the replacement. */
  get replacedBy(): string[] {
    const paths = this.json.change.replace_paths ?? [];
    return [...new Set(paths.map((steps) => steps.filter((step) => typeof step === "string").join(".")))];
  }

  before(path: string): string[] {
    return valuesAt(this.json.change.before, path);
  }

  after(path: string): string[] {
    return valuesAt(this.json.change.after, path);
  }

  /** The nested blocks of one name, for arguments that must be read together. */
  blocksBefore(name: string): Record<string, unknown>[] {
    return blocksIn(this.json.change.before, name);
  }

  blocksAfter(name: string): Record<string, unknown>[] {
    return blocksIn(this.json.change.after, name);
  }

  was(path: string): string | undefined {
    return this.before(path)[0];
  }

  willBe(path: string): string | undefined {
    return this.after(path)[0];
  }

  /** A tag as it will be, or else as it was. An Auto Scaling group has its tags in blocks. */
  tag(key: string): string | undefined {
    const { before, after } = this.json.change;
    return tagIn(after, key) ?? tagIn(before, key);
  }

  /** Whether any part of the value is known only after the apply. */
  isUnknown(path: string): boolean {
    return isMarkedAt(this.json.change.after_unknown, path);
  }

  /** Whether nothing at all is known of an attribute, as of one that is left to the provider. */
  isWhollyUnknown(name: string): boolean {
    const { after_unknown: unknown } = this.json.change;
    return isRecord(unknown) && unknown[name] === true;
  }

  /** The attribute that has `value` today and is unknown after the apply, such as the id of what is replaced. */
  attributeThatWas(value: string | undefined): string | undefined {
    const { before, after_unknown: unknown } = this.json.change;
    if (value === undefined || !isRecord(before) || !isRecord(unknown)) return undefined;
    return Object.keys(unknown).find((name) => before[name] === value && unknown[name] === true);
  }

  changes(path: string): boolean {
    return this.isUnknown(path) || this.before(path).join() !== this.after(path).join();
  }

  toString(): string {
    return this.isDeposed ? `the deposed object of ${this.address}` : this.address;
  }
}

export function describeChange({ json, address, isDeposed }: Resource): string {
  const { actions, importing } = json.change;
  const verb = actions.length > 1 ? "replace" : importing ? "import" : actions[0];
  return `${verb} ${address}${isDeposed ? " (deposed)" : ""}`;
}

function blocksIn(values: unknown, name: string): Record<string, unknown>[] {
  return isRecord(values) ? [values[name]].flat().filter(isRecord) : [];
}

function tagIn(values: unknown, key: string): string | undefined {
  if (!isRecord(values)) return undefined;
  const { tags, tag } = values;
  const blocks = Array.isArray(tag) ? tag.filter(isRecord) : [];
  const value = isRecord(tags) ? tags[key] : blocks.find((block) => block.key === key)?.value;
  return typeof value === "string" && value !== "" ? value : undefined;
}
