import { isRecord } from "../collections";
import { blockOf, moduleOf } from "./address";
import type { ChangeJson, StateResourceJson } from "./json";
import { isMarkedAt, valuesAt } from "./values";

/**
 * One object of the plan: a resource instance, a deposed object or a data source.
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

  get module(): string {
    return moduleOf(this.address);
  }

  /** The address by which its own module refers to it. */
  get label(): string {
    return this.address.slice(this.module.length);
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
    const { before } = this.json.change;
    return isRecord(before) ? [before[name]].flat().filter(isRecord) : [];
  }

  was(path: string): string | undefined {
    return this.before(path)[0];
  }

  willBe(path: string): string | undefined {
    return this.after(path)[0];
  }

  /** Whether any part of the value is known only after the apply. */
  isUnknown(path: string): boolean {
    return isMarkedAt(this.json.change.after_unknown, path);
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
