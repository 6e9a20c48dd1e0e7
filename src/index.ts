export { checkPlan, type CheckOptions, type Finding, type Severity } from "./check";
export {
  type ByServer,
  Network,
  type NetworkProps,
  ServerGroup,
  type ServerGroupProps,
  type ServerResources,
} from "./constructs";
export { UserError } from "./errors";
export { generateModule, type GenerateOptions, type GenerateResult, renderModule, type SpecOrFile } from "./generate";
export { type Problem, type Spec, SpecError } from "./spec";
