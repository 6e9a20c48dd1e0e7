// Takes cases through real Terraform in the lab.
import { existsSync } from "node:fs";
import type { Lab, Params, Workspace } from "../../lab";
import { type Attributes, filesOf, type Run, stageOf, type ApplyStep } from "./case";
import { call, IMAGES } from "./hcl";
import { type Recording, slice } from "./slice";

/** What the apply of the checked plan did. */
export interface Outcome {
  readonly errors: readonly string[];
  readonly isIntact?: boolean;
}

export interface Trial extends Recording {
  readonly run: Run;
  readonly outcome?: Outcome;
}

// Most of an apply is waiting, and a delete that is being retried must not hold up another case.
const PARALLEL = "-parallelism=200";

const REFUSALS_OF_A_STALL = 5;

let serial = 0;

const stallOf = (run: Run): string | undefined => (run.hasFix ? undefined : run.case.stallsAt);

/** Runs share an apply, since that is far cheaper. One that has flags, or that is cut short, goes alone. */
export async function tryRuns(lab: Lab, runs: readonly Run[], { apply = true } = {}): Promise<Trial[]> {
  for (const id of IMAGES) lab.image(`image-${id}`, { id });
  const alone = runs.filter((run) => run.case.flags ?? stallOf(run));
  const batches = [runs.filter((run) => !alone.includes(run)), ...alone.map((run) => [run])];
  const trials = batches.filter((batch) => batch.length > 0).map((batch) => tryBatch(lab, batch, apply));
  return (await Promise.all(trials)).flat();
}

async function tryBatch(lab: Lab, runs: readonly Run[], apply: boolean): Promise<Trial[]> {
  const members = runs.map((run) => ({ run, name: `case${++serial}x` }));
  const filesAt = (step: ApplyStep): Record<string, string> => {
    const files = members.flatMap(({ run, name }) =>
      Object.entries(filesOf(run.case.hcl(stageOf(step, run.hasFix, name)))).map(([file, it]) => [
        `${name}/${file}`,
        it,
      ]),
    );
    const root = members.map(({ name }) => call(name, name)).join("\n");
    return { "main.tf": root, ...Object.fromEntries(files) };
  };

  const workspace = lab.workspace(filesAt("first"));
  await workspace.apply({ args: [PARALLEL] });
  if (JSON.stringify(filesAt("second")) !== JSON.stringify(filesAt("first"))) {
    workspace.write(filesAt("second"));
    await (runs.every((run) => run.case.halts) ? workspace.tryApply() : workspace.apply({ args: [PARALLEL] }));
  }

  const state = await workspace.state();
  for (const { run, name } of members.filter(({ run }) => run.hasFix)) {
    await run.case.fixByApi?.(lab, attributesIn(state, name));
  }
  const flags = members.flatMap(
    ({ run, name }) => run.case.flags?.(`module.${name}.`, stageOf("checked", run.hasFix, name)) ?? [],
  );
  const plan = await planOf(workspace.write(filesAt("checked")), flags);
  if (plan.errored && runs.length > 1) throw new Error((await workspace.tryPlan()).stderr);

  const [first] = members as [(typeof members)[number]];
  const stall = stallOf(first.run);
  let errors: Errors | undefined;
  if (apply && stall) errors = await errorsOfStall(lab, workspace, attributesIn(state, first.name)(stall).id);
  else if (apply && !plan.errored) errors = await errorsOfApply(workspace);

  return members.map(({ run, name }) => {
    const recording = slice({ plan, state }, name);
    const outcome = errors && {
      errors: errorsOf(errors, name, recording.state),
      isIntact: run.case.isIntact?.(lab.world, attributesIn(state, name)),
    };
    return { ...recording, run, outcome };
  });
}

// Terraform saves a plan that ends in an error too.
async function planOf(workspace: Workspace, flags: string[]): Promise<Params> {
  const { stderr } = await workspace.tryPlan({ args: ["-out=tfplan", ...flags] });
  if (!existsSync(workspace.path("tfplan"))) throw new Error(stderr);
  return JSON.parse((await workspace.run(["show", "-json", "tfplan"])).stdout);
}

interface Errors {
  readonly addresses: readonly string[];
  readonly diagnostics: readonly Params[];
}

async function errorsOfApply(workspace: Workspace): Promise<Errors> {
  const { code, stdout, output } = await workspace.run(["apply", "-json", PARALLEL, "tfplan"]);
  const messages: Params[] = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const addresses = messages.filter(({ type }) => type === "apply_errored").map(({ hook }) => hook.resource.addr);
  if (code !== 0 && addresses.length === 0) throw new Error(`The apply did not start:\n${output.slice(-4000)}`);
  return {
    addresses,
    diagnostics: messages.filter((it) => it["@level"] === "error" && it.diagnostic).map((it) => it.diagnostic),
  };
}

/** Applies until the one step left in progress has been refused several times in a row. */
async function errorsOfStall(lab: Lab, workspace: Workspace, id: string): Promise<Errors> {
  const span = lab.mark();
  const applying = workspace.spawn(["apply", "-json", "tfplan"]);
  const countOf = (type: string): number => applying.output().split(`"type":"${type}"`).length;
  const refusal = await lab.waitFor(
    `the apply to stall at ${id}`,
    () => {
      const refusals = span.writes.filter(
        ({ params, outcome }) => Object.values(params).includes(id) && outcome && outcome !== "ok",
      );
      return countOf("apply_start") === countOf("apply_complete") + 1 ? refusals[REFUSALS_OF_A_STALL - 1] : undefined;
    },
    600_000,
  );
  applying.kill();
  await applying.done;
  return { addresses: [], diagnostics: [{ summary: `${refusal.action} (${id})`, detail: refusal.outcome }] };
}

// The error of a destroy has no address, but it names the object's id.
function errorsOf({ addresses, diagnostics }: Errors, name: string, state: Params): string[] {
  const isOwn = (address = ""): boolean => address.startsWith(`module.${name}.`);
  const ids: string[] = state.resources.flatMap((it: Params) => it.instances.map((one: Params) => one.attributes.id));
  const own = diagnostics.filter(({ address, summary }) =>
    address ? isOwn(address) : ids.some((id) => summary.includes(`(${id})`)),
  );
  return [...addresses.filter(isOwn), ...own.map(({ summary, detail }) => `${summary} ${detail}`)];
}

/** Of a deposed object if there is one, since that is the older. */
function attributesIn(state: Params, module: string): Attributes {
  return (address) => {
    const { instances } = state.resources.find(
      (it: Params) => `${it.module}.${it.type}.${it.name}` === `module.${module}.${address}`,
    );
    return (instances.find(({ deposed }: Params) => deposed) ?? instances[0]).attributes;
  };
}
