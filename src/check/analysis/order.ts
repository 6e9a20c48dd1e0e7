// The order of an apply, rebuilt as Terraform's DestroyEdgeTransformer and CBDEdgeTransformer build it.
// With B depending on A, and "write" for a create or an update:
//
//   write A  <  write B
//   destroy B  <  destroy A
//   destroy X  <  write A, write B     for X either of them; reversed where X is create-first
//
// Instances of a block that share an action share their edges, so they are one node. That keeps the graph linear.
import { cached, indexBy, once } from "../../collections";
import { blockOf } from "../../terraform/address";
import { type Plan, priorDependenciesOf } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { createsFirst } from "./create-first";

export interface ApplyStep {
  readonly kind: "write" | "destroy";
  readonly resource: Resource;
}

export const write = (resource: Resource): ApplyStep => ({ kind: "write", resource });
export const destroy = (resource: Resource): ApplyStep => ({ kind: "destroy", resource });

/** Whether Terraform finishes `first` before it starts `second`. If neither precedes the other, they race. */
export function precedes(plan: Plan, first: ApplyStep, second: ApplyStep): boolean {
  if (first.resource !== second.resource) return graphOf(plan).precedes(first, second);
  return first.kind !== second.kind && (first.kind === "write") === first.resource.isReplacedCreateFirst;
}

interface Node {
  /** "ready" is the point at which a block and all that it depends on have been written. */
  readonly kind: ApplyStep["kind"] | "ready";
  readonly block: string;
  /** For a destroy, one of the objects that it stands for. */
  readonly sample?: Resource;
  readonly priorDependencies: ReadonlySet<string>;
  /** For the create of a replacement, its destroy. */
  readonly twin?: Node;
  prerequisites?: Set<Node>;
  /** By fence. */
  searches?: Map<string | undefined, Search>;
}

/** A walk through all that a node waits for. It stops at each answer, and goes on from there for the next question. */
interface Search {
  readonly found: Set<Node>;
  readonly queue: Iterator<Node, undefined>;
}

const graphOf = once((plan: Plan) => new Graph(plan));

class Graph {
  private readonly nodes = { write: new Map<Resource, Node>(), destroy: new Map<Resource, Node>() };
  private readonly ready = new Map<string, Node>();
  private readonly byBlock: Map<string, Node[]>;
  private readonly byDependency: Map<string, Node[]>;

  constructor(private readonly plan: Plan) {
    const changing = plan.resources.filter((it) => it.isWritten || it.destroys);
    const alike = indexBy(changing, (it) => [`${it.block} ${it.json.change.actions.join()} ${it.isDeposed}`]);
    const all = [...alike.values()].flatMap((resources) => this.add(resources as [Resource, ...Resource[]]));
    this.byBlock = indexBy(all, (node) => [node.block]);
    this.byDependency = indexBy(all, (node) => node.priorDependencies);
  }

  precedes(first: ApplyStep, second: ApplyStep): boolean {
    const target = this.nodes[first.kind].get(first.resource);
    const start = this.nodes[second.kind].get(second.resource);
    if (!target || !start) return false;
    const fence = fenceBetween(first.resource, second.resource);
    start.searches ??= new Map();
    const { found, queue } = cached(start.searches, fence, () => this.search(start, fence));
    while (!found.has(target)) {
      const { value: node } = queue.next();
      if (!node) return false;
      for (const next of this.prerequisitesOf(node)) found.add(next);
    }
    return true;
  }

  private add(resources: [Resource, ...Resource[]]): Node[] {
    const [sample] = resources;
    const { block } = sample;
    const priorDependencies = sample.json.change.before ? priorDependenciesOf(resources) : this.closureOf(block);
    const destroying: Node | undefined = sample.destroys
      ? { kind: "destroy", block, priorDependencies, sample }
      : undefined;
    const writing: Node | undefined = sample.isWritten
      ? { kind: "write", block, priorDependencies, twin: destroying }
      : undefined;
    for (const resource of resources) {
      if (writing) this.nodes.write.set(resource, writing);
      if (destroying) this.nodes.destroy.set(resource, destroying);
    }
    return [writing, destroying].filter((node) => node !== undefined);
  }

  /** Where there is no state to read dependencies from, Terraform takes them from the configuration. */
  private closureOf(block: string): Set<string> {
    const blocks = new Set(this.plan.dependenciesOf(block));
    for (const member of blocks) for (const next of this.plan.dependenciesOf(member)) blocks.add(next);
    return blocks;
  }

  /** With a fence, only a path that passes a step outside it counts. */
  private search(start: Node, fence: string | undefined): Search {
    const inside = new Set([start]);
    const found = new Set<Node>();
    const isInside = ({ kind, block }: Node): boolean =>
      fence !== undefined && (kind === "ready" || `${block}.`.startsWith(fence));
    for (const node of inside) {
      for (const next of this.prerequisitesOf(node)) (isInside(next) ? inside : found).add(next);
    }
    return { found, queue: found.values() };
  }

  private prerequisitesOf(node: Node): Set<Node> {
    return (node.prerequisites ??= new Set(this.findPrerequisites(node)));
  }

  private findPrerequisites(node: Node): Node[] {
    const own = this.byBlock.get(node.block) ?? [];
    const readiness = (): Node[] => [...this.plan.dependenciesOf(node.block)].map((block) => this.readyNode(block));
    if (node.kind === "ready") return [...own.filter(isWrite), ...readiness()];

    const dependents = this.byDependency.get(node.block) ?? [];
    const dependencies = [...node.priorDependencies].flatMap((block) => this.byBlock.get(block) ?? []);
    const neighbours = [...dependencies, ...dependents];
    if (node.kind === "write") {
      const destroys = [...neighbours, ...(node.twin ? [node.twin] : [])].filter((it) => !isWrite(it));
      return [...destroys.filter((it) => !this.createsFirst(it)), ...readiness()];
    }
    const destroys = dependents.filter((it) => !isWrite(it));
    return this.createsFirst(node) ? [...destroys, ...[...own, ...neighbours].filter(isWrite)] : destroys;
  }

  private createsFirst({ sample }: Node): boolean {
    return sample !== undefined && createsFirst(this.plan, sample) === true;
  }

  private readyNode(block: string): Node {
    return cached(this.ready, block, () => ({ kind: "ready", block, priorDependencies: NONE }));
  }
}

const NONE: ReadonlySet<string> = new Set();

const isWrite = (node: Node): boolean => node.kind === "write";

/** Terraform does not order two instances of one block, or of one module call, against each other. */
function fenceBetween(a: Resource, b: Resource): string | undefined {
  if (a.module !== b.module && blockOf(a.module) === blockOf(b.module)) return blockOf(a.module);
  return a.block === b.block && a.address !== b.address ? `${a.block}.` : undefined;
}
