// Fixes that work when they are followed: with references that are valid where they go, and in the caller's form where
// the block belongs to a module from a registry or a repository.
import { blockOf, isWithin, stepsOfModule } from "../terraform/address";
import { canonical, type Plan } from "../terraform/plan/plan";
import type { Resource } from "../terraform/plan/resource";
import { shellWord } from "../text";
import { NAMES } from "./catalog/names";
import { list, plain } from "./wording";

/** `own` for a block that the user can edit. `asCaller` gets the call of the module that brings any other. */
export function forOwnerOf(plan: Plan, resource: Resource, own: string, asCaller: (call: string) => string): string {
  const call = plan.configuration.packageOf(resource.block);
  return call === undefined ? own : asCaller(call);
}

/** Advice about arguments, with the inputs through which a caller reaches them. */
export function throughInputs(plan: Plan, resource: Resource, paths: readonly string[], advice: string): string {
  return forOwnerOf(plan, resource, advice, (call) => {
    const inputs = inputsOf(plan, resource, paths);
    return inputs.length > 0
      ? `${advice} In ${call}, that is the input ${list(inputs, "or")}.`
      : `${advice} The block is inside ${call}: if no input does that, it takes another version or a copy of the module.`;
  });
}

/** Such as "set size = 20 on aws_ebs_volume.data". Undefined where the caller of a module has no way to. */
export function setting(plan: Plan, resource: Resource, path: string, value: string): string | undefined {
  const call = plan.configuration.packageOf(resource.block);
  if (call === undefined) return `set ${path} = ${value} on ${resource.block}`;
  if (!plan.configuration.argumentsOf(resource.block).includes(path)) return undefined;
  const inputs = inputsOf(plan, resource, [path]);
  if (inputs.includes(path)) return `set ${path} = ${value} on ${call}`;
  const through = inputs.length > 0 ? `the input ${list(inputs, "or")}` : "the inputs";
  return `make its ${path} ${value} through ${through} of ${call}`;
}

function inputsOf(plan: Plan, resource: Resource, paths: readonly string[]): string[] {
  return [...new Set(paths.flatMap((path) => plan.configuration.inputsFor(resource.block, path)))];
}

export function preventDestroy(plan: Plan, resource: Resource): string {
  return forOwnerOf(plan, resource, " Add prevent_destroy.", () => "");
}

/** A line for a shell, to follow a line of advice. */
export function command(...words: string[]): string {
  return `\n${plain(words.map(shellWord).join(" "))}`;
}

export function applyOnly(...resources: Resource[]): string {
  return command("terraform", "apply", ...resources.flatMap(({ address }) => ["-target", address]));
}

/** Terraform refuses to move an object to another type, or away from an address that is still declared. */
export function canMove(from: Resource, to: Resource): boolean {
  return from.type === to.type && from.destroys && !from.creates && !from.isDeposed && to.creates && !to.destroys;
}

export function movedBlock(from: Pick<Resource, "address">, to: Pick<Resource, "address">): string {
  return `\nmoved {\n  from = ${plain(from.address)}\n  to   = ${plain(to.address)}\n}`;
}

/** How each generation gets a name of its own. Undefined if its name is not fixed. */
export function freshName(plan: Plan, resource: Resource): string | undefined {
  const name = NAMES.find(({ type }) => type === canonical(resource.type));
  const [path = ""] = name?.paths ?? [];
  if (!name || !plan.configuration.isSet(resource.block, path)) return undefined;
  if (!name.prefix) return `a new ${path} with each such change`;
  const limit = name.prefixLength ? ` of at most ${name.prefixLength} characters` : "";
  return `a ${name.prefix}${limit} in place of a ${path}`;
}

/** `noun` is such as "the group". */
export function createFirst(plan: Plan, resource: Resource, noun = "it"): string {
  const name = freshName(plan, resource);
  return forOwnerOf(
    plan,
    resource,
    `Give ${noun} create_before_destroy = true${name ? ` and ${name}` : ""}.`,
    (call) =>
      `${call} replaces it destroy-first, and a caller cannot change that. Use two applies: first add a second one ` +
      "and move all that uses this one to it, then remove this one.",
  );
}

/** Makes `later` wait for `earlier`, in the innermost module that holds both. */
export function dependOn(plan: Plan, later: Resource, earlier: Resource): string {
  const [from, to] = handlesOf(later, earlier);
  const shared = from.module;
  const isEditable = plan.configuration.packageOf(shared) === undefined;
  const wouldLoop = [...plan.dependenciesOf(earlier.block)].some((block) => isWithin(block, shared + from.name));
  if (!isEditable || wouldLoop) return `Apply ${earlier} alone first:${applyOnly(earlier)}`;
  return `Give ${shared}${from.name} depends_on = [${to.name}].`;
}

/** What stands for each of the two in the innermost module that holds both: its block, or the call around it. */
function handlesOf(a: Resource, b: Resource): [Handle, Handle] {
  const [ofA, ofB] = [a, b].map((it) => [...stepsOfModule(blockOf(it.module)), blockOf(it.label)]) as [
    string[],
    string[],
  ];
  const depth = ofA.findIndex((step, index) => step !== ofB[index] || index === ofA.length - 1);
  const handle = (steps: string[]): Handle => ({
    module: steps.slice(0, depth).join(""),
    name: (steps[depth] as string).replace(/\.$/, ""),
  });
  return [handle(ofA), handle(ofB)];
}

interface Handle {
  readonly module: string;
  readonly name: string;
}

/** `replace_triggered_by` can name only what is in the same module. Otherwise the plan must be told. */
export function replaceWith(plan: Plan, followers: readonly Resource[], leader: Resource, noun: string): string {
  const isInReach = (it: Resource): boolean =>
    it.module === leader.module && plan.configuration.packageOf(it.block) === undefined;
  if (followers.every(isInReach)) return `Have ${noun}: replace_triggered_by = [${leader.label}.id].`;
  const flags = followers.flatMap(({ address }) => ["-replace", address]);
  return `Have ${noun}:${command("terraform", "plan", ...flags)}`;
}
