export * from "./group";
export { Plan } from "./plan/plan";
export * from "./plan/resource";
export * from "./terraform";
export { changesSettings, textOf } from "./user-data";
export { inPlaceChangesOf, isGate, launchChangesOf } from "./changes";
