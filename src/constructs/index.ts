export type { Ref } from "./core/ref";
export { Context } from "./core/context";
export { defineGroup } from "./define-group";
export { definedTwice, type Host, type Placement } from "./core/host";
export { type Input, inputsOf } from "./core/inputs";
export { Network, type NetworkProps } from "./stack/network";
export { type Output, outputsOf } from "./outputs";
export {
  type ByServer,
  type GrantProps,
  type RegistrationProps,
  ServerGroup,
  type ServerGroupProps,
} from "./stack/server-group";
export type { ServerResources } from "./stack/server-resources";
