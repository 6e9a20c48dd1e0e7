// The order of an apply, rebuilt as Terraform's DestroyEdgeTransformer and CBDEdgeTransformer build it.
// With B depending on A, and "write" for a create or an update:
//
//   write A  <  write B
//   destroy B  <  destroy A
//   destroy X  <  write A, write B     for X either of them; reversed where X is create-first
//
// Instances of a block that share an action share their edges, so they are one node. That keeps the graph linear.
import { cached, indexBy, once } from "../collections";
import { blockOf } from "../plan/address";
import { type Plan, priorDependenciesOf } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { createsFirst } from "./create-first";

export interface Step {
  readonly kind: "write" | "destroy";
  readonly resource: Resource;
}

export const write = (resource: Resource): Step => ({ kind: "write", resource });
export const destroy = (resource: Resource): Step => ({ kind: "destroy", resource });

/** Whether Terraform finishes `first` before it starts `second`. If neither precedes the other, they race. */
export function precedes(plan: Plan, first: Step, second: Step): boolean {
  if (first.resource !== second.resource) return graphOf(plan).precedes(first, second);
  return first.kind !== second.kind && (first.kind === "write") === first.resource.isReplacedCreateFirst;
}

interface Node {
  /** "ready" is the point at which a block and all that it depends on have been written. */
  readonly kind: Step["kind"] | "ready";
  readonly block: string;
  readonly createsFirst: boolean;
  readonly priorDependencies: ReadonlySet<string>;
  /** The other half of a replacement. */
  twin?: Node;
  prerequisites?: Set<Node>;
}

const graphOf = once((plan: Plan) => new Graph(plan));

class Graph {
  private readonly nodes = { write: new Map<Resource, Node>(), destroy: new Map<Resource, Node>() };
  private readonly ready = new Map<string, Node>();
  private readonly byBlock: Map<string, Node[]>;
  private readonly byDependency: Map<string, Node[]>;
  private readonly answers = new Map<Node, Map<Node, Map<string, boolean>>>();

  constructor(private readonly plan: Plan) {
    const changing = plan.resources.filter((it) => it.isWritten || it.destroys);
    const alike = indexBy(changing, (it) => [`${it.block} ${it.json.change.actions.join()} ${it.isDeposed}`]);
    const all = [...alike.values()].flatMap((resources) => this.add(resources as [Resource, ...Resource[]]));
    this.byBlock = indexBy(all, (node) => [node.block]);
    this.byDependency = indexBy(all, (node) => node.priorDependencies);
  }

  precedes(first: Step, second: Step): boolean {
    const target = this.nodes[first.kind].get(first.resource);
    const start = this.nodes[second.kind].get(second.resource);
    if (!target || !start) return false;
    const fence = fenceBetween(first.resource, second.resource);
    const toTargets = cached(this.answers, start, () => new Map<Node, Map<string, boolean>>());
    const byFence = cached(toTargets, target, () => new Map<string, boolean>());
    return cached(byFence, fence ?? "", () => this.reaches(start, target, fence));
  }

  private add(resources: [Resource, ...Resource[]]): Node[] {
    const [sample] = resources;
    const shared = {
      block: sample.block,
      createsFirst: sample.destroys && createsFirst(this.plan, sample) === true,
      priorDependencies: sample.json.change.before ? priorDependenciesOf(resources) : this.closureOf(sample.block),
    };
    const writing: Node | undefined = sample.isWritten ? { ...shared, kind: "write" } : undefined;
    const destroying: Node | undefined = sample.destroys ? { ...shared, kind: "destroy", twin: writing } : undefined;
    if (writing) writing.twin = destroying;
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
  private reaches(start: Node, target: Node, fence: string | undefined): boolean {
    const inside = new Set<Node>(fence === undefined ? [] : [start]);
    const outside = new Set<Node>(fence === undefined ? [start] : []);
    for (const node of inside) {
      for (const next of this.prerequisitesOf(node)) {
        (next.kind === "ready" || `${next.block}.`.startsWith(fence ?? "") ? inside : outside).add(next);
      }
    }
    for (const node of outside) {
      const prerequisites = this.prerequisitesOf(node);
      if (prerequisites.has(target)) return true;
      for (const next of prerequisites) outside.add(next);
    }
    return false;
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
      return [...destroys.filter((it) => !it.createsFirst), ...readiness()];
    }
    const destroys = dependents.filter((it) => !isWrite(it));
    return node.createsFirst ? [...destroys, ...[...own, ...neighbours].filter(isWrite)] : destroys;
  }

  private readyNode(block: string): Node {
    return cached(this.ready, block, () => ({ kind: "ready", block, createsFirst: false, priorDependencies: NONE }));
  }
}

const NONE: ReadonlySet<string> = new Set();

const isWrite = (node: Node): boolean => node.kind === "write";

/** Terraform does not order two instances of one block, or of one module call, against each other. */
function fenceBetween(a: Resource, b: Resource): string | undefined {
  if (a.module !== b.module && blockOf(a.module) === blockOf(b.module)) return blockOf(a.module);
  return a.block === b.block && a.address !== b.address ? `${a.block}.` : undefined;
}
