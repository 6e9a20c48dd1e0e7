export { checkPlan, type CheckOptions, type Finding, type Severity } from "./check";
export {
  type ByServer,
  type GrantProps,
  Network,
  type NetworkProps,
  type RegistrationProps,
  ServerGroup,
  type ServerGroupProps,
  type ServerResources,
} from "./constructs";
export { UserError } from "./errors";
export { generateModule, type GenerateOptions, type GenerateResult, renderModule, type SpecOrFile } from "./generate";
export { type Frozen, type Problem, SpecError } from "./spec";
export type * from "./spec/types";
