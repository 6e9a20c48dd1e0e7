// What the module, the agent and the commands agree on. This layer imports from no other.
export * from "./changes";
export * from "./console";
export * from "./failure";
export * from "./health";
export * from "./hooks";
export * from "./ingredients";
export * from "./launch-inputs";
export * from "./lifecycle";
export * from "./marker";
export * from "./standby";
export * from "./tags";
export * from "./targets";
export * from "./requests";
export * from "./timeouts";
