import { type TerraformElement, TerraformStack } from "cdktf";
import { RootConstruct } from "constructs";
import { definedTwice, type Host, type Input, type Placement, type Ref } from "../constructs";
import {
  type Attribute,
  attributes,
  type Block,
  call,
  Expression,
  hcl,
  sourceOf,
  type Text,
  text,
  type Value,
} from "../hcl";
import { blockOf } from "./resource-block";

type Item = Attribute | Block | { readonly element: TerraformElement; readonly placement: Placement };

/** Holds a group in a stack of its own, and notes what is needed to print that stack as a module. */
export class ModuleHost implements Host {
  // The stack is never synthesized, so it needs no App, which would make a folder.
  readonly scope = new TerraformStack(new RootConstruct(), "module");
  readonly prefix = "";
  readonly sharesModule = false;
  readonly variables = new Map<string, Input>();
  readonly sideFiles = new Map<string, string>();
  private readonly items = new Map<string, Item[]>();
  private readonly taken = new Set<string>();

  prefixFor(): string {
    return this.prefix;
  }

  input(name: string, input: Input): Value {
    this.variables.set(name, input);
    return new Expression(`var.${name}`);
  }

  claim(address: string): void {
    if (this.taken.has(address)) throw definedTwice("The module", address);
    this.taken.add(address);
  }

  local(name: string, value: Value, { file, comment }: Placement): Value {
    this.claim(`local.${name}`);
    this.itemsIn(file).push({ name, value, comment });
    return new Expression(`local.${name}`);
  }

  file(path: string, content: string): Text {
    return call("file", this.keep(path, content));
  }

  fileBase64(path: string, content: string): Text {
    return call("filebase64", this.keep(path, content));
  }

  move(from: string, to: Ref, { file, comment }: Placement): void {
    const body = attributes({ from: new Expression(from), to: to.all });
    this.itemsIn(file).push({ type: "moved", body, comment });
  }

  awaited(name: string, input: Input): Pick<Ref, "address">[] {
    return [{ address: sourceOf(this.input(name, input)) }];
  }

  place(element: TerraformElement, placement: Placement): void {
    this.itemsIn(placement.file).push({ element, placement });
  }

  /** The blocks of each file, in the order of their definition. A file's locals share one block. */
  blocksByFile(): Map<string, Block[]> {
    return new Map([...this.items].map(([file, items]) => [file, blocksOf(items)]));
  }

  private keep(path: string, content: string): Text {
    this.sideFiles.set(path, content);
    return text`${hcl`path.module`}/${path}`;
  }

  private itemsIn(file: string): Item[] {
    if (!this.items.has(file)) this.items.set(file, []);
    return this.items.get(file) ?? [];
  }
}

function blocksOf(items: readonly Item[]): Block[] {
  const blocks: Block[] = [];
  const locals: Attribute[] = [];
  for (const item of items) {
    if ("element" in item) {
      blocks.push(blockOf(item.element, item.placement));
    } else if ("type" in item) {
      blocks.push(item);
    } else if (locals.push(item) === 1) {
      blocks.push({ type: "locals", body: locals });
    }
  }
  return blocks;
}
