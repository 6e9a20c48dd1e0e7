export { Context } from "./context";
export { defineGroup } from "./define-group";
export { definedTwice, type Host, type Placement } from "./host";
export { type Input, inputsOf } from "./inputs";
export { Network, type NetworkProps } from "./network";
export { type Output, outputsOf } from "./outputs";
export {
  type ByServer,
  type GrantProps,
  ServerGroup,
  type ServerGroupProps,
  type ServerResources,
} from "./server-group";
