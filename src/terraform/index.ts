export * from "./group";
export * from "./plan";
export * from "./terraform";
