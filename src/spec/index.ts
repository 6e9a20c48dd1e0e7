export * from "./group";
export { ingressLabelOf, labelOf } from "./labels";
export { parseNetwork, parseSpec, type SpecSource } from "./parse";
export { type Problem, SpecError } from "./problems";
export { readSpec } from "./read";
export type { Rule } from "./rules";
export { type FullSpec, type Spec, specSchema } from "./schema";
export type { ScriptName } from "./scripts";
export { fixedKeyOf } from "./volume-key";
