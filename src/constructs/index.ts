export type { Ref } from "./builder";
export { Context } from "./context";
export { defineGroup } from "./define-group";
export { definedTwice, type Host, type Placement } from "./host";
export { type Input, inputsOf } from "./inputs";
export { Network, type NetworkProps } from "./network";
export { type Output, outputsOf } from "./outputs";
export {
  type ByServer,
  type GrantProps,
  type RegistrationProps,
  ServerGroup,
  type ServerGroupProps,
} from "./server-group";
export type { ServerResources } from "./server-resources";
