import {
  ref,
  type TerraformElement,
  TerraformLocal,
  type TerraformProvider,
  TerraformResource,
  TerraformStack,
  Token,
} from "cdktf";
import type { Construct } from "constructs";
import { UserError } from "../../errors";
import { call, Expression, isValueMap, sourceOf, type Text, type Value } from "../../hcl";
import { prefixOfName } from "../../protocol";
import { labelOf } from "../../spec";
import { isToken } from "../../tokens";
import { definedTwice, type Host } from "../core/host";
import type { Input } from "../core/inputs";
import { encode, lift } from "../core/json-syntax";
import type { Ref } from "../core/ref";

const takenAddresses = new WeakMap<TerraformStack, Map<string, string>>();
const takenNames = new WeakMap<TerraformStack, Map<string, string>>();

/** The props of a construct that are for its host. */
export interface HostProps {
  /**
   * The AWS provider to use.
   * @default - the stack's default
   */
  readonly provider?: TerraformProvider;
  /**
   * The id that the construct was deployed with, or its path below the stack, such as `storage/db`. Its resources
   * move from there, where a new id alone would replace them. Remove it once that is deployed.
   * @default - it has not moved
   */
  readonly movedFrom?: string;
}

/** Puts a group into a CDKTF stack, where it shares one module with everything else. */
export class StackHost implements Host {
  readonly prefix: string;
  readonly sharesModule = true;
  readonly provider?: TerraformProvider;
  private readonly formerPrefix?: string;
  private readonly stack: TerraformStack;
  private readonly claimed: string[] = [];

  constructor(
    readonly scope: Construct,
    readonly props: HostProps = {},
  ) {
    this.stack = TerraformStack.of(scope);
    this.provider = props.provider;
    this.prefix = prefixOf(scope.node.scopes.slice(this.stack.node.scopes.length).map(({ node }) => node.id));
    const former = props.movedFrom ? prefixOf(props.movedFrom.split("/")) : this.prefix;
    if (former !== this.prefix) this.formerPrefix = former;
  }

  /** A token cannot be in a label, and under another provider a second group may have the name. */
  prefixFor(name: Text): string {
    return typeof name !== "string" || isToken(name) || this.provider?.alias ? this.prefix : prefixOfName(name);
  }

  input(_name: string, { value, key, lacks = [] }: Input): Value {
    if (value !== undefined && lacks.length === 0) return lift(value);
    throw new UserError(
      `${this.scope.node.path}: ${lacks[0] ?? key}: A stack has no module variables, so this is required. Add it.`,
    );
  }

  local(name: string, value: Value): Value {
    // Plain maps stay in place, where aspects and tests can read them.
    if (isValueMap(value) && name === "tags") return value;
    const address = `local.${this.prefix}${name}`;
    this.claim(address);
    const local = new TerraformLocal(this.scope, `local.${name}`, encode(new Expression(sourceOf(value))));
    local.overrideLogicalId(this.prefix + name);
    return new Expression(address);
  }

  file(_path: string, content: string): Text {
    return content;
  }

  fileBase64(_path: string, content: string): Text {
    return isToken(content) ? call("base64encode", content) : Buffer.from(content).toString("base64");
  }

  claim(address: string): void {
    const taken = takenAddresses.get(this.stack) ?? new Map<string, string>();
    takenAddresses.set(this.stack, taken);
    const { path } = this.scope.node;
    const owner = taken.get(address);
    if (owner === path) throw definedTwice(path, address);
    if (owner) throw new UserError(`${owner} and ${path} both define ${address}. Give one another id.`);
    taken.set(address, path);
    this.claimed.push(address);
  }

  /** Another provider may mean another account, where the name is free. */
  claimName(name: string): void {
    const taken = takenNames.get(this.stack) ?? new Map<string, string>();
    takenNames.set(this.stack, taken);
    const { path } = this.scope.node;
    const key = `${this.provider?.alias ?? ""} ${name}`;
    const owner = taken.get(key);
    if (owner) {
      throw new UserError(
        `${path}: name: ${owner} has this name too, and the commands find a group of a stack by its name. Use another.`,
      );
    }
    taken.set(key, path);
  }

  move(from: string, to: Ref): void {
    moveOnce(to.element, from.replace(".", `.${this.prefix}`));
  }

  /** Frees the addresses that this host has claimed, so that its group can be defined again. */
  release(): void {
    for (const address of this.claimed.splice(0)) takenAddresses.get(this.stack)?.delete(address);
  }

  awaited(): [] {
    // `dependsOn` is added at synth, with what the app has added since.
    return [];
  }

  /** A stack has no files or comments, but this is where it sees each resource. */
  place(element: TerraformElement): void {
    const label = element.friendlyUniqueId;
    if (!this.formerPrefix || !label.startsWith(this.prefix) || !(element instanceof TerraformResource)) return;
    moveOnce(element, `${element.terraformResourceType}.${this.formerPrefix}${label.slice(this.prefix.length)}`);
  }

  /** A token for the rest of the app, which also works from another stack. */
  token(name: string, value: Value): string {
    if (typeof value === "string") return value;
    const isReference = /^[\w.]+$/.test(sourceOf(value));
    return Token.asString(ref(sourceOf(isReference ? value : this.local(name, value)), this.stack));
  }
}

function prefixOf(path: readonly string[]): string {
  return `${labelOf(...path.map((id) => id.replace(/\W/g, "_")))}_`;
}

/** Terraform allows one move to an address. */
function moveOnce(element: TerraformElement, from: string): void {
  if (element instanceof TerraformResource && !element.hasResourceMove()) element.moveFromId(from);
}
