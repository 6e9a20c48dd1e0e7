// Every rule about order rests on analysis/order.ts. This holds it against the graph that Terraform itself would apply,
// on random configurations.
import fc from "fast-check";
import { destroy, precedes, type ApplyStep, write } from "../../src/check/analysis/order";
import { asPlanJson } from "../../src/check/validate-plan";
import { Plan } from "../../src/terraform/plan/plan";
import { State } from "../../src/terraform/state";
import { Lab } from "../lab";
import { filesOf } from "./support/case";
import { call, CREATE_FIRST, resource } from "./support/hcl";
import { slice } from "./support/slice";

const BLOCKS = 6;
const CONFIGURATIONS = Number(process.env.BERTH_ORDER_CONFIGURATIONS ?? 40);

const blocks = fc.array(
  fc.record({
    fate: fc.constantFrom("keep", "update", "replace", "replace", "create", "delete"),
    count: fc.constantFrom(1, 1, 2),
    createsFirst: fc.constantFrom(false, false, false, false, true),
    reads: fc.array(fc.constantFrom(false, false, true), { minLength: BLOCKS, maxLength: BLOCKS }),
  }),
  { minLength: BLOCKS, maxLength: BLOCKS },
);
type Blocks = typeof blocks extends fc.Arbitrary<infer Value> ? Value : never;

function hclOf(all: Blocks, after: boolean): string[] {
  const exists = ({ fate }: Blocks[number]): boolean => fate !== (after ? "delete" : "create");
  // A plan does not tell a dependency that was just dropped from one that is out of view, so none is dropped here: in
  // place of a deleted block, its readers read what it read.
  const readBy = (index: number): number[] =>
    all.flatMap((other, i) => {
      if (i >= index || !all[index]!.reads[i]) return [];
      return exists(other) ? [i] : after ? readBy(i) : [];
    });
  return all.flatMap((it, index) => {
    const dependencies = readBy(index).map((i) => `terraform_data.b${i}`);
    const declaration = resource(
      `terraform_data.b${index}`,
      `count = ${it.count}`,
      `input = ${after && it.fate === "update"}`,
      `triggers_replace = ${after && it.fate === "replace"}`,
      `depends_on = [${dependencies.join()}]`,
      // Terraform finds a cycle where the source of an inherited create-first is removed.
      it.createsFirst && it.fate !== "delete" && CREATE_FIRST,
    );
    return exists(it) ? declaration : [];
  });
}

/** For a node of Terraform's graph, all that it waits for. */
function prerequisitesIn(dot: string): (node: string) => Set<string> {
  const edges = new Map<string, string[]>();
  for (const [, from, to] of dot.matchAll(/"\[root\] (.*)" -> "\[root\] (.*)"/g)) {
    const [start, end] = [from!, to!].map((name) => name.replace(/ \(destroy.*/, " (destroy)")) as [string, string];
    edges.set(start, [...(edges.get(start) ?? []), end]);
  }
  return (node) => {
    const reached = new Set(edges.get(node));
    for (const member of reached) for (const next of edges.get(member) ?? []) reached.add(next);
    return reached;
  };
}

let lab: Lab;
beforeAll(async () => void (lab = await Lab.start({ sharedProvider: false })), 300_000);
afterAll(() => lab?.stop());

test("the predicted order is Terraform's own", async () => {
  const samples = fc.sample(blocks, { numRuns: CONFIGURATIONS, seed: 5, unbiased: true });
  const files = (after: boolean): Record<string, string> => ({
    "lab-provider.tf": "",
    ...filesOf(samples.flatMap((it, i) => [call(`m${i}`, `m${i}`), { [`m${i}`]: hclOf(it, after) }])),
  });
  const workspace = lab.workspace(files(false));
  await workspace.apply();
  const { file, json } = await workspace.write(files(true)).plan();
  const state = await workspace.state();
  const prerequisitesOf = prerequisitesIn((await workspace.run(["graph", `-plan=${file}`])).stdout);

  const verdicts = samples.flatMap((_, i) => {
    const recording = slice({ plan: json, state }, `m${i}`);
    const plan = new Plan(asPlanJson(recording.plan, "The plan"), new State(recording.state));
    const steps = plan.resources.flatMap((it) => [
      ...(it.isWritten ? [write(it)] : []),
      ...(it.destroys ? [destroy(it)] : []),
    ]);
    const nodeOf = ({ kind, resource }: ApplyStep): string =>
      `module.m${i}.${resource.address}${kind === "destroy" ? " (destroy)" : ""}`;
    return steps.flatMap((second) =>
      steps
        .filter((first) => first !== second)
        .map((first) => ({
          pair: `${nodeOf(first)} before ${nodeOf(second)}`,
          real: prerequisitesOf(nodeOf(second)).has(nodeOf(first)),
          predicted: precedes(plan, first, second),
        })),
    );
  });
  expect(verdicts.filter(({ real }) => real).length).toBeGreaterThan(10 * CONFIGURATIONS);
  expect(verdicts.filter(({ real, predicted }) => real !== predicted)).toEqual([]);
}, 600_000);
